// Package config reads the user's settings.
package config

import (
	"os"
	"path/filepath"
)

// Loaded is the outcome of [Load].
type Loaded struct {
	Settings Settings
	Files    []string
	Problems []Problem
}

// Load returns the settings.
func Load() Loaded { return Loaded{Settings: Default()} }

// Dir returns OpenCode's config folder.
func Dir() string {
	if base := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "opencode")
	}
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		return filepath.Join(home, ".config", "opencode")
	}
	return ""
}
