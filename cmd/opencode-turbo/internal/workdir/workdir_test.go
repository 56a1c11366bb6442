package workdir

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestAFolderIsNamedInTheLetterCaseThatItIsStoredIn(t *testing.T) {
	root, err := Resolve(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	stored, typed := filepath.Join(root, "Code", "Über"), filepath.Join(root, "code", "üBER")
	if err := os.MkdirAll(stored, 0o700); err != nil {
		t.Fatal(err)
	}
	if got := asStored(typed); got != stored {
		t.Errorf("got %s, want %s", got, stored)
	}
	if _, err := os.Stat(typed); err == nil && runtime.GOOS != "linux" { // this file system ignores case
		if got, _ := Resolve(typed); got != stored {
			t.Errorf("resolved to %s, want %s", got, stored)
		}
	} else if err := os.MkdirAll(typed, 0o700); err != nil || asStored(typed) != typed {
		t.Errorf("of two folders that differ in case alone, got %s, %v", asStored(typed), err)
	}
}
