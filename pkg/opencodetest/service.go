package opencodetest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// ServiceFile is the path of the file in which OpenCode 2's background service
// gives its address and password while it runs.
func (h *Home) ServiceFile() string {
	folder := filepath.Join(h.Dir, ".local", "state", "opencode")
	// A build of another channel, such as Nix's, puts that into the name.
	if files, _ := filepath.Glob(filepath.Join(folder, "service-*.json")); len(files) > 0 {
		return files[0]
	}
	return filepath.Join(folder, "service.json")
}

// StartService starts OpenCode 2's background service, and waits until it answers.
func (h *Home) StartService() (*Server, error) {
	if err := Run(shielded(h.Command(h.OpenCode, "service", "start"))); err != nil {
		return nil, err
	}
	return h.Service()
}

// Service waits until the background service answers. It does not start it.
func (h *Home) Service() (server *Server, err error) {
	if !Poll(func() bool {
		if server, err = h.registeredService(); err == nil {
			err = server.ping()
		}
		return err == nil
	}) {
		return nil, fmt.Errorf("the background service did not answer: %w", err)
	}
	return server, nil
}

func (h *Home) registeredService() (*Server, error) {
	content, err := os.ReadFile(h.ServiceFile())
	if err != nil {
		return nil, err
	}
	var service struct{ URL, Password string }
	err = json.Unmarshal(content, &service)
	return &Server{URL: service.URL, Password: service.Password, Directory: h.Project, Generation: V2}, err
}

// StopService stops the background service, if there is one.
func (h *Home) StopService() error {
	if _, err := os.Stat(h.ServiceFile()); err != nil {
		return nil
	}
	return Run(shielded(h.Command(h.OpenCode, "service", "stop")))
}

// Close stops what outlives the programs that ran in the home, which is
// OpenCode 2's background service. Close TUIs first: they would start it again.
func (h *Home) Close() {
	if err := h.StopService(); err != nil {
		fmt.Fprintln(os.Stderr, "opencodetest:", err)
	}
}
