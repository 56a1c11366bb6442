package runproxy

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
)

// referToFiles rewrites a prompt of `run --attach` into the one that plain `run` sends.
// `run --attach` sends each file whole, under its base name. Plain `run` sends its
// path, and the server reads it as the Read tool would: numbered, and cut at 50 KB.
func referToFiles(request *http.Request, files []string) error {
	if len(files) == 0 {
		return nil
	}
	var prompt map[string]json.RawMessage
	var parts []json.RawMessage
	if err := json.NewDecoder(request.Body).Decode(&prompt); err != nil {
		return err
	}
	if err := json.Unmarshal(prompt["parts"], &parts); err != nil {
		return err
	}
	type filePart struct {
		Type     string `json:"type"`
		URL      string `json:"url"`
		Filename string `json:"filename"`
		Mime     string `json:"mime"`
	}
	// The files come first, in the order given, and the text last.
	if len(parts) != len(files)+1 {
		files = nil // OpenCode read the command line otherwise than we did
	}
	for i, path := range files {
		address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
		parts[i], _ = json.Marshal(filePart{"file", address.String(), filepath.Base(path), "text/plain"})
	}
	prompt["parts"], _ = json.Marshal(parts)
	body, err := json.Marshal(prompt)
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return err
}
