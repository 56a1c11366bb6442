package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Change gives one key of turbo.jsonc a new value.
type Change struct {
	// Section and Key are such as "recover" and "keepAwake". JSON is the value.
	Section, Key, JSON string
}

// Check returns why the key cannot have that value, or nil.
func (c Change) Check() error {
	_, problems := parse("", fmt.Appendf(nil, "{%q: {%q: %s}}", c.Section, c.Key, c.JSON), turboLayout, newDraft())
	if len(problems) > 0 {
		return errors.New(problems[0].Cause)
	}
	return nil
}

// Save makes the changes in the file that [File] names, and creates it if need
// be. The rest of the file stays as it is, with its comments. Readers see the
// old file or the new one, never a part. A file that has an error, or would
// have one afterwards, is left alone.
func Save(changes ...Change) error {
	path := File()
	if path == "" {
		return errors.New("there is no home folder to keep the settings in")
	}
	var old []byte
	if exists(path) {
		var err error
		if old, err = readFile(path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := firstError(path, old); err != nil {
		return err
	}
	text, err := edit(old, changes)
	if err != nil {
		return err
	}
	if err := firstError(path, text); err != nil {
		return err
	}
	if err := replaceFile(path, text); err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, err)
	}
	return nil
}

func firstError(path string, data []byte) error {
	_, problems := parse(path, data, turboLayout, newDraft())
	if i := slices.IndexFunc(problems, isError); i >= 0 {
		return errors.New(problems[i].String())
	}
	return nil
}

// edit returns a sound file with the changes made, in UTF-8.
func edit(old []byte, changes []Change) ([]byte, error) {
	var p parser
	root := p.parseSyntax(old)
	if root.Value == nil { // it is empty, or all comments
		root = p.parseSyntax([]byte(strings.TrimLeft(string(p.text), "\n") + "{\n}\n"))
	}
	for _, change := range changes {
		if err := apply(&root, change); err != nil {
			return nil, err
		}
	}
	if bytes.ContainsRune(old, '\r') {
		return bytes.ReplaceAll(root.Pack(), []byte("\n"), []byte("\r\n")), nil
	}
	return root.Pack(), nil
}

// replaceFile writes beside the file and renames. It writes through a link, as
// into a dotfiles repository, and keeps the file's permissions. A new file is
// private, since notify.command may hold a token.
func replaceFile(path string, data []byte) error {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		if mode = info.Mode().Perm(); mode&0o200 == 0 {
			return errors.New("it is read-only")
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".turbo-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
