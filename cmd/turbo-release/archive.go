package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// copyManual copies the docs and the samples that they link to.
func copyManual(source, folder string) error {
	for _, dir := range []string{"docs", "examples/settings"} {
		if err := os.CopyFS(filepath.Join(folder, dir), os.DirFS(filepath.Join(source, dir))); err != nil {
			return errors.Join(errors.New("run this in the repository's top folder"), err)
		}
	}
	for _, file := range []string{"README.md", "LICENSE", "examples/opencode-turbo.service"} {
		content, err := os.ReadFile(filepath.Join(source, file))
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, file), content, 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func tarred(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	err := errors.Join(archive.AddFS(files), archive.Close(), compressor.Close())
	return out.Bytes(), err
}

func zipped(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	err := errors.Join(archive.AddFS(files), archive.Close())
	return out.Bytes(), err
}
