package doctor

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
)

// alias checks that typing opencode starts the wrapper. An alias lives in the
// shell, out of our sight, so it reads the shell's start-up files.
func (c *checkup) alias() {
	if found, err := exec.LookPath("opencode"); err == nil && locate.LeadsToWrapper(found) {
		c.report(fine, "alias", "%s leads to the wrapper", found)
		return
	}
	line, files := c.shellFiles()
	sets := regexp.MustCompile(`(?im)^[^#\n]*(\b(alias|abbr|function)\b.*\bopencode[=\s('"].*opencode-turbo|opencode-turbo["']? turbo init\b)`)
	for _, file := range files {
		if content, _ := os.ReadFile(file); sets.Match(content) {
			c.report(fine, "alias", "%s sets it", file)
			return
		}
	}
	c.report(doubt, "alias", "none was found, so typing opencode may start plain OpenCode. Put this in %s: %s", files[0], line)
}

// shellFiles returns the line that sets the alias in the user's shell, and the
// files that the shell reads as it starts, the best place for the line first.
func (c *checkup) shellFiles() (line string, files []string) {
	home := cmp.Or(c.env.Get("HOME"), c.env.Get("USERPROFILE"))
	in := func(folder string, names ...string) (paths []string) {
		for _, name := range names {
			paths = append(paths, filepath.Join(folder, name))
		}
		return paths
	}
	switch shell := filepath.Base(c.env.Get("SHELL")); {
	case shell == "bash":
		return `eval "$(opencode-turbo turbo init bash)"`, in(home, ".bashrc", ".bash_aliases", ".bash_profile", ".profile")
	case shell == "zsh":
		return `eval "$(opencode-turbo turbo init zsh)"`, in(cmp.Or(c.env.Get("ZDOTDIR"), home), ".zshrc", ".zshenv", ".zprofile")
	case shell == "fish":
		folder := filepath.Join(cmp.Or(c.env.Get("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "fish")
		more, _ := filepath.Glob(filepath.Join(folder, "conf.d", "*.fish"))
		return "opencode-turbo turbo init fish | source", append(in(folder, "config.fish", "functions/opencode.fish"), more...)
	case runtime.GOOS == "windows":
		const profile = "/Microsoft.PowerShell_profile.ps1"
		return "opencode-turbo turbo init powershell | Out-String | Invoke-Expression", in(filepath.Join(home, "Documents"), "PowerShell"+profile, "WindowsPowerShell"+profile)
	}
	return "alias opencode=opencode-turbo", in(home, ".profile")
}
