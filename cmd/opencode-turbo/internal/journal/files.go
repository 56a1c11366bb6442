package journal

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/logfile"
)

// The journal's bounds. The oldest files go first.
const (
	maxAge       = 30 * 24 * time.Hour
	maxSize      = 32 << 20
	maxFileCount = 500
	// maxFileSize is where a wrapper begins another file, so that a long session can lose its start alone.
	maxFileSize = 256 << 10
	// staleDelay is the age past which a lock that nobody holds, or a request, is litter.
	staleDelay = time.Minute
)

// Journal is the folder that holds a journal.
type Journal string

// Default returns the user's journal, which is "" if there is no home folder.
func Default() Journal {
	if logfile.DataDir() == "" {
		return ""
	}
	return Journal(filepath.Join(logfile.DataDir(), "turbo-journal"))
}

func (j Journal) path(name string) string { return filepath.Join(string(j), name) }

// makeFolder makes a folder in the journal, or for "" the journal's own.
func (j Journal) makeFolder(name string) error {
	if j == "" {
		return errNoHome
	}
	return os.MkdirAll(j.path(name), 0o700)
}

var errNoHome = errors.New("there is no home folder")

// CheckWritable returns why a wrapper could not add a line, or nil. It leaves nothing behind.
func (j Journal) CheckWritable() error {
	if j == "" {
		return errNoHome
	}
	// A journal that has yet to be made is tried in the nearest folder above it.
	folder := string(j)
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	probe, err := os.CreateTemp(folder, ".turbo-probe")
	if err == nil {
		defer os.Remove(probe.Name())
		_, err = probe.WriteString("\n") // a full disk may still have room for an empty file
		err = cmp.Or(err, probe.Close())
	}
	if cause := errors.Unwrap(err); cause != nil {
		return fmt.Errorf("%s cannot be written: %w", j, cause)
	}
	return err
}

func (j Journal) lockPath(wrapperID string) string { return j.path(wrapperID + ".lock") }

// keyOf names a session in file names. An id comes from a server, so it may hold anything.
func keyOf(sessionID string) string {
	sum := sha256.Sum256([]byte(sessionID))
	return fmt.Sprintf("%x", sum[:8])
}

// file is one of the journal's files, named KEY.WRAPPER.NUMBER.jsonl.
type file struct {
	path, key, wrapperID string
}

// files lists the files that hold lines. Those of one session and wrapper are in the order of writing.
func (j Journal) files() ([]file, error) {
	names, err := os.ReadDir(string(j))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var files []file
	for _, name := range names {
		if parts := strings.Split(name.Name(), "."); len(parts) == 4 && parts[3] == "jsonl" && name.Type().IsRegular() {
			files = append(files, file{j.path(name.Name()), parts[0], parts[1]})
		}
	}
	return files, err
}

func (f file) writtenAfter(moment time.Time) bool {
	info, err := os.Stat(f.path)
	return err == nil && info.ModTime().After(moment)
}

// alive returns the ids of the wrappers that hold their locks. The system frees
// a lock when its process ends, however it ends.
func (j Journal) alive() map[string]bool {
	alive := map[string]bool{}
	names, _ := os.ReadDir(string(j))
	for _, name := range names {
		if id, ok := strings.CutSuffix(name.Name(), ".lock"); ok && name.Type().IsRegular() {
			lock := flock.New(j.lockPath(id), flock.SetFlag(os.O_RDONLY))
			free, err := lock.TryRLock()
			alive[id] = err == nil && !free
			lock.Close()
		}
	}
	return alive
}

// prune keeps the journal within its bounds. It spares the last line of a turn
// that a live wrapper still waits on, however long ago that was written.
func (j Journal) prune(now time.Time) {
	alive := j.alive()
	names, _ := os.ReadDir(string(j))
	infos := map[string]fs.FileInfo{}
	for _, name := range names {
		info, err := name.Info()
		if err != nil {
			continue
		}
		id, isLock := strings.CutSuffix(name.Name(), ".lock")
		isRequest := slices.Contains(requests, request(filepath.Ext(name.Name())))
		if (isLock && !alive[id] || isRequest) && now.Sub(info.ModTime()) > staleDelay {
			os.Remove(j.path(name.Name()))
		}
		infos[j.path(name.Name())] = info
	}

	files, _ := j.files()
	files = slices.DeleteFunc(files, func(f file) bool { return infos[f.path] == nil })
	newest := map[[2]string]file{}
	for _, f := range files {
		newest[[2]string{f.key, f.wrapperID}] = f
	}
	slices.SortFunc(files, func(a, b file) int { return infos[b.path].ModTime().Compare(infos[a.path].ModTime()) })
	var size int64
	for count, f := range files {
		size += infos[f.path].Size()
		if count < maxFileCount && size <= maxSize && now.Sub(infos[f.path].ModTime()) <= maxAge {
			continue
		}
		if alive[f.wrapperID] && newest[[2]string{f.key, f.wrapperID}] == f {
			if last, _ := f.last(); last.State.InTurn() && last.Left.IsZero() {
				continue
			}
		}
		os.Remove(f.path)
	}
}
