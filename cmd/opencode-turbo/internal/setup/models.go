package setup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/folder"
)

const serverTimeout = 2 * time.Minute

var errInterrupted = errors.New("interrupted")

// An offer is the models that the user's OpenCode can use in this folder.
type offer struct {
	models []api.Model
	own    api.Model // the default model, if OpenCode names one
}

// askOpenCode starts a server of its own and ends it. It must not start OpenCode 2's
// shared service, which would resume other turns and stay behind.
func askOpenCode(system process.System) (found offer, err error) {
	program, err := locate.Find()
	if err != nil {
		return offer{}, err
	}
	version, err := program.Version()
	if err != nil {
		return offer{}, err
	}
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer func() {
		if signalled.Err() != nil {
			err = errInterrupted
		}
		stop()
	}()
	ctx, cancel := context.WithTimeout(signalled, serverTimeout)
	defer cancel()
	directory, _ := os.Getwd()
	server, err := servers.StartOwnServer(ctx, system.Env, program.Path, version.Generation, directory, nil)
	if err != nil {
		return offer{}, err
	}
	defer server.Stop()
	client := server.Client
	catalog, err := folder.Catalog(ctx, client, directory)
	found.models = slices.SortedFunc(slices.Values(catalog.Models), func(a, b api.Model) int { return strings.Compare(a.String(), b.String()) })
	found.own, _ = folder.DefaultModel(ctx, client, directory) // it only adds a remark
	return found, err
}

// parseModels reads the value of --fallback. An empty one is refused, since it is more often an unset variable than a wish.
func parseModels(list string) ([]config.Entry, error) {
	if list == "none" {
		return nil, nil
	}
	var entries []config.Entry
	for name := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		entry, ok := config.ParseEntry(name)
		if !ok {
			return nil, fmt.Errorf(`%q must have the form provider/model, or be "none"`, name)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func splitModel(name string) api.Model {
	entry, _ := config.ParseEntry(name)
	return entry.Model
}

// withVariants gives each model the variant that it has in the settings.
func withVariants(models []api.Model, current config.Fallback) (entries []config.Entry) {
	for _, model := range models {
		entries = append(entries, config.Entry{Model: model, Variant: current.Variants[model]})
	}
	return entries
}

// check refuses models that OpenCode does not offer. If OpenCode cannot be asked
// it only warns, because a script may write the settings before it installs OpenCode.
func (w wizard) check(entries []config.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	offered, err := w.listModels(w.System)
	if errors.Is(err, errInterrupted) {
		return err
	} else if err != nil {
		w.Say("the models were not checked: %v", err)
		return nil
	}
	for _, entry := range entries {
		model := entry.Model
		if !slices.Contains(offered.models, model) {
			return fmt.Errorf("OpenCode does not offer %s (%s)", model, offered.advice(model))
		}
		if model == offered.own {
			w.Say("%s is your default model, so it helps only sessions that use another", model)
		}
	}
	return nil
}

func (o offer) advice(unknown api.Model) string {
	if meant, ok := config.Nearest(unknown, o.models); ok {
		return "did you mean " + meant.String() + "?"
	}
	return "`opencode auth login` adds a provider"
}

// matching returns the model with exactly this name, or else those whose names hold all of its words.
func (o offer) matching(query string) []api.Model {
	if model := splitModel(query); slices.Contains(o.models, model) {
		return []api.Model{model}
	}
	words := strings.Fields(strings.ToLower(query))
	return slices.DeleteFunc(slices.Clone(o.models), func(model api.Model) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(strings.ToLower(model.String()), word) })
	})
}

// chainChanges also turns fallback on, since either settings file may have turned it off.
// With no chain it turns fallback off if agents have lists of their own, which stay in the file.
func chainChanges(chain []config.Entry, current config.Fallback) []config.Change {
	changes := []config.Change{{Section: "fallback", Key: "fallbackModel", JSON: jsonList(names(chain))}}
	if len(chain) > 0 || len(current.Agents) > 0 {
		changes = append(changes, config.Change{Section: "fallback", Key: "enabled", JSON: strconv.FormatBool(len(chain) > 0)})
	}
	return changes
}

func names[T fmt.Stringer](models []T) (all []string) {
	for _, model := range models {
		all = append(all, model.String())
	}
	return all
}

// jsonList writes strings as a person would: with spaces, and with "&" as itself.
func jsonList(texts []string) string {
	var quoted []string
	for _, text := range texts {
		var out strings.Builder
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(text) // a string always encodes
		quoted = append(quoted, strings.TrimSpace(out.String()))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
