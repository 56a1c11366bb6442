// Package logfile keeps the logs: private, bounded, shared by several wrappers,
// and never in the way.
package logfile

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	// maxSize is where a log moves to NAME.1, in place of the one before.
	maxSize = 2 << 20
	// backlog is how many lines may wait for a slow disk before more are dropped.
	backlog = 1024
)

// DataDir returns OpenCode's data folder, or "" if there is no home.
func DataDir() string {
	if data := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(data) {
		return filepath.Join(data, "opencode")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "share", "opencode")
	}
	return ""
}

// Path returns where the main log is.
func Path() string { return pathOf("auto-recover.log") }

func pathOf(name string) string {
	if DataDir() == "" {
		return os.DevNull
	}
	return filepath.Join(DataDir(), "logs", name)
}

// Open returns the logger, which also writes rate-limit-fallback.log if asked,
// and a function that writes out what is waiting.
func Open(fallbackLog bool) (log *slog.Logger, flush func()) {
	lines := make(chan line, backlog)
	go func() {
		for l := range lines {
			if l.written != nil {
				close(l.written)
			} else {
				// A log that cannot be written stops nothing; `turbo doctor` reports it.
				_ = Append(l.path, l.text)
			}
		}
	}()
	var handler slog.Handler = slog.NewTextHandler(queue{Path(), lines}, nil).WithAttrs([]slog.Attr{slog.Int("pid", os.Getpid())})
	if fallbackLog {
		handler = slog.NewMultiHandler(handler, fallbackHandler{queue{pathOf("rate-limit-fallback.log"), lines}})
	}
	return slog.New(handler), func() {
		written := make(chan struct{})
		select {
		case lines <- line{written: written}:
		default:
		}
		select {
		case <-written:
		case <-time.After(time.Second):
		}
	}
}

// line is text for a file, or a request to say when all before it is written.
type line struct {
	path    string
	text    []byte
	written chan struct{}
}

type queue struct {
	path  string
	lines chan<- line
}

func (q queue) Write(p []byte) (int, error) {
	select {
	case q.lines <- line{path: q.path, text: bytes.Clone(p)}:
	default:
	}
	return len(p), nil
}

// Append adds text to a log in one write, so that the lines of several wrappers
// do not mix. The file is opened each time, as another may have rotated it.
func Append(path string, text []byte) error {
	if path == os.DevNull {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if full(path) {
		rotate(path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	// A plugin may have left a log of this name that others can read.
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm() != 0o600 {
		_ = file.Chmod(0o600)
	}
	_, err = file.Write(text)
	return err
}

func full(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() >= maxSize
}

func rotate(path string) {
	lock := flock.New(path + ".lock")
	if held, _ := lock.TryLock(); held {
		defer lock.Unlock()
		if full(path) {
			_ = os.Rename(path, path+".1")
		}
	}
}
