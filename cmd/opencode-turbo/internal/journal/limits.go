package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/gofrs/flock"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// limitsVersion is the version of limitsFile. An upgrade of the format takes another file name.
	limitsVersion = 1
	// limitsLockTimeout is how long a wrapper waits for another that is changing the limits, and may be suspended.
	limitsLockTimeout = time.Second
)

// limitsFile holds the limits that all of the user's wrappers have learned.
type limitsFile struct {
	Version int           `json:"v"`
	Limits  []storedLimit `json:"limits"`
}

type storedLimit struct {
	Provider string    `json:"provider"`
	Model    string    `json:"model"`
	Cause    string    `json:"cause"`
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
	Stated   bool      `json:"stated"`
	// Told names the kinds of notice that have gone out about the limit.
	Told []string `json:"told,omitempty"`
}

func (l storedLimit) model() api.Model { return api.Model{ProviderID: l.Provider, ModelID: l.Model} }

// limitsPath is in a folder of its own, which can be watched without waking at each line of the journal.
func (j Journal) limitsPath() string { return j.path(filepath.Join("limits", "limits.json")) }

// storedLimits includes limits that have passed. A file that cannot be read has none.
func (j Journal) storedLimits() []storedLimit {
	var stored limitsFile
	content, _ := os.ReadFile(j.limitsPath())
	if json.Unmarshal(content, &stored) != nil || stored.Version != limitsVersion {
		return nil
	}
	return stored.Limits
}

// Limits returns the models that are limited now, as any wrapper has learned, in the order of their names.
func (j Journal) Limits(now time.Time) (limits []status.Limit) {
	for _, l := range j.storedLimits() {
		limits = append(limits, status.Limit{Model: l.model(), Cause: l.Cause, Since: l.Since, Until: l.Until, Stated: l.Stated})
	}
	return MergeLimits(now, limits)
}

// MergeLimits returns one limit for each model that is still limited, in the order of their names. An earlier list wins.
func MergeLimits(now time.Time, lists ...[]status.Limit) []status.Limit {
	limits := slices.DeleteFunc(slices.Concat(lists...), func(l status.Limit) bool { return !l.Until.After(now) })
	slices.SortStableFunc(limits, func(a, b status.Limit) int { return cmp.Compare(a.Model.String(), b.Model.String()) })
	return slices.CompactFunc(limits, func(a, b status.Limit) bool { return a.Model == b.Model })
}

// WatchLimits calls changed at once, and whenever the limits may have changed, until ctx ends.
func (j Journal) WatchLimits(ctx context.Context, changed func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		if err = j.makeFolder("limits"); err == nil {
			err = watcher.Add(filepath.Dir(j.limitsPath()))
		}
	}
	for changed(); err == nil; changed() {
		select {
		case <-watcher.Events:
		case err = <-watcher.Errors:
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

// editLimits replaces the stored limits with what edit makes of them. Readers see the old file or the new one, whole.
func (j Journal) editLimits(edit func([]storedLimit) []storedLimit) error {
	if err := j.makeFolder("limits"); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), limitsLockTimeout)
	defer cancel()
	lock := flock.New(j.limitsPath() + ".lock")
	if _, err := lock.TryLockContext(ctx, lockRetryInterval); err != nil {
		return err
	}
	defer lock.Close()
	limits := slices.DeleteFunc(j.storedLimits(), func(l storedLimit) bool { return time.Since(l.Until) > listedFor })
	content, err := json.Marshal(limitsFile{limitsVersion, edit(limits)})
	draft := j.limitsPath() + ".new"
	if err := errors.Join(err, os.WriteFile(draft, content, 0o600)); err != nil {
		return err
	}
	return os.Rename(draft, j.limitsPath())
}

// withLimit adds a limit, and returns where it is in the list. It is the same limit as a stored
// one of that model, unless the reset that the provider stated for that one had passed by then.
func withLimit(limits []storedLimit, limit status.Limit) ([]storedLimit, int) {
	learned := storedLimit{limit.Model.ProviderID, limit.Model.ModelID, safe(limit.Cause), limit.Since, limit.Until, limit.Stated, nil}
	at := slices.IndexFunc(limits, func(l storedLimit) bool { return l.model() == limit.Model })
	if at < 0 {
		return append(limits, learned), len(limits)
	}
	known := limits[at]
	if known.Stated && !known.Until.After(limit.Since) {
		limits[at] = learned
		return limits, at
	}
	// A time that the provider stated counts for more than a guess, and otherwise the later time does.
	if limit.Stated && !known.Stated || limit.Stated == known.Stated && limit.Until.After(known.Until) {
		learned.Told = known.Told
		limits[at] = learned
	}
	return limits, at
}

// FirstToTell reports whether no wrapper has yet sent that kind of notice about the limit, and
// notes that the caller does. If that cannot be noted it reports true: two notices are better than none.
func (j Journal) FirstToTell(kind string, limit status.Limit) bool {
	first := true
	_ = j.editLimits(func(limits []storedLimit) []storedLimit {
		limits, at := withLimit(limits, limit)
		if first = !slices.Contains(limits[at].Told, kind); first {
			limits[at].Told = append(limits[at].Told, kind)
		}
		return limits
	})
	return first
}

// shareLimits stores the limits that this wrapper has learned since it last did so.
func (r *Recorder) shareLimits(limits []status.Limit) {
	for _, limit := range limits {
		if slices.Contains(r.sharedLimits, limit) {
			continue
		}
		err := r.writer.journal.editLimits(func(stored []storedLimit) []storedLimit {
			stored, _ = withLimit(stored, limit)
			return stored
		})
		if err != nil {
			r.log.Warn("other terminals cannot be told of a limit", "reason", err)
		}
	}
	r.sharedLimits = limits
}

// liftLimit forgets the limit of a model that has since answered.
func (j Journal) liftLimit(step status.Step) error {
	lifted := func(l storedLimit) bool { return l.model() == step.Model && step.Began.After(l.Since) }
	if !slices.ContainsFunc(j.storedLimits(), lifted) {
		return nil
	}
	return j.editLimits(func(limits []storedLimit) []storedLimit { return slices.DeleteFunc(limits, lifted) })
}
