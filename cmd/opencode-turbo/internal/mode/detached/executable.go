package detached

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
)

// held is the wrapper's executable as it was at the start, or nil.
var held *os.File

// HoldExecutable keeps the wrapper's executable open, so that Start works even if an upgrade
// has removed it since. Windows lets nobody remove it, and an open file would block a rename.
func HoldExecutable() {
	if path, err := os.Executable(); err == nil && runtime.GOOS != "windows" {
		held, _ = os.Open(path) // without it, Start needs the file to be there
	}
}

// executable returns a file that runs this very version. If the installed one has
// been removed or replaced, that is a copy, which the detached process removes.
func executable() (path string, copied bool, err error) {
	if held == nil {
		path, err = os.Executable()
		return path, false, err
	}
	then, _ := held.Stat()
	if now, err := os.Stat(held.Name()); err == nil && os.SameFile(then, now) {
		return held.Name(), false, nil
	}
	// Some systems let nothing run from the folder for temporary files.
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", false, err
	}
	folder := filepath.Join(cache, "opencode-turbo")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", false, err
	}
	file, err := os.CreateTemp(folder, "opencode-turbo-")
	if err != nil {
		return "", false, err
	}
	_, err = io.Copy(file, io.NewSectionReader(held, 0, math.MaxInt64))
	if err = errors.Join(err, file.Chmod(0o700), file.Close()); err != nil {
		return "", false, errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), true, nil
}
