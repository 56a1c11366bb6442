//go:build linux

package platforms

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// windowsOpenCode is one of OpenCode's Windows builds on npm.
type windowsOpenCode struct {
	generation oc.Generation
	// binaryPackage holds the program. commandPackage is the one that users install.
	binaryPackage, commandPackage string
	version                       string
}

var windowsOpenCodes = []windowsOpenCode{
	{oc.V1, "opencode-windows-x64", "opencode-ai", "1.18.32"},
	{oc.V2, "@opencode/cli-windows-x64", "@opencode/cli", oc.V2.Version()},
}

// randomSource is bcryptprimitives.dll. Go and OpenCode 2 take random bytes from it, and Wine 8 has none.
const randomSource = `#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return RtlGenRandom(data, size); }
`

// batchFile starts a package's program as the opencode.cmd that npm writes does.
const batchFile = "@ECHO off\r\nSETLOCAL\r\nSET dp0=%~dp0\r\n\"%dp0%\\node_modules\\PACKAGE\\bin\\opencode.exe\"   %*\r\n"

// windowsTests are the packages that have tests for Windows alone, with what those show.
var windowsTests = []struct{ pkg, shows string }{
	{"cmd/opencode-turbo/internal/child", "a service outlives a killed wrapper"},
	{"pkg/opencode/v1/plugin", "a plugin's pipe outlives the thread that opened it"},
}

func prepareWine(stage string) error {
	if _, err := exec.LookPath("wine"); err != nil {
		return fmt.Errorf("install wine and wine64: %w", err)
	}
	if _, err := os.UserCacheDir(); err != nil {
		return err
	}
	compile := exec.Command("x86_64-w64-mingw32-gcc", "-shared", "-o", filepath.Join(stage, "bcryptprimitives.dll"), "-x", "c", "-", "-ladvapi32")
	compile.Stdin = strings.NewReader(randomSource)
	if err := oc.Run(compile); err != nil {
		return err
	}
	for _, openCode := range windowsOpenCodes {
		if err := openCode.install(); err != nil {
			return err
		}
	}
	for _, test := range windowsTests {
		build := exec.Command("go", "test", "-c", "-o", stage, "github.com/opencode-turbo/opencode-turbo/"+test.pkg)
		build.Env = append(os.Environ(), "GOOS=windows", "GOARCH=amd64")
		if err := oc.Run(build); err != nil {
			return err
		}
	}
	return oc.BuildWrapperFor(stage, "windows", "amd64")
}

// folder is in the user's cache. Its name has a space, as many a Windows user's folder has.
func (o windowsOpenCode) folder() string {
	cache, _ := os.UserCacheDir() // prepareWine has checked it
	return filepath.Join(cache, "opencode-turbo", "wine opencode-"+o.version)
}

// install fills the folder as `npm install -g` does on Windows: with the program
// under node_modules, and last opencode.cmd, which shows that the folder is complete.
func (o windowsOpenCode) install() error {
	folder := o.folder()
	if _, err := os.Stat(filepath.Join(folder, "opencode.cmd")); err == nil {
		return nil
	}
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Installing OpenCode %s for Windows into %s (once)...\n", o.version, folder)
	// --force, because the package is for another system.
	if err := oc.Run(exec.Command("npm", "install", "--prefix", folder, "--force", "--ignore-scripts", "--no-audit", "--no-fund", o.binaryPackage+"@"+o.version)); err != nil {
		return err
	}
	installed := filepath.Join(folder, "node_modules", o.commandPackage)
	if err := os.Rename(filepath.Join(folder, "node_modules", o.binaryPackage), installed); err != nil {
		return err
	}
	binary := filepath.Join(installed, "bin", "opencode.exe")
	program, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	// Wine 8 lacks this function, which only gives memory back. In our copy, the
	// import names a harmless function with the same arguments and a shorter name.
	const missing, harmless = "DiscardVirtualMemory\x00", "VirtualUnlock\x00"
	if at := bytes.Index(program, []byte(missing)); at >= 0 && o.generation == oc.V1 {
		copy(program[at:], harmless)
	}
	if err := os.WriteFile(binary, program, 0o755); err != nil {
		return err
	}
	script := strings.Replace(batchFile, "PACKAGE", strings.ReplaceAll(o.commandPackage, "/", `\`), 1)
	return os.WriteFile(filepath.Join(folder, "opencode.cmd"), []byte(script), 0o755)
}

func playWine(stage string, report reporter) error {
	prefix := filepath.Join(stage, "wine")
	// The overrides keep Wine from offering to download Mono and Gecko.
	env := []string{"WINEPREFIX=" + prefix, "USER=root", "WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe="}
	// The server is told to stay, so that OpenCode's start does not wait for Wine's.
	setUp := exec.Command("sh", "-c", `mkdir "$WINEPREFIX" && wineserver -p && wine winecfg -v win10 >/dev/null 2>&1 &&
		cp bcryptprimitives.dll "$WINEPREFIX/drive_c/windows/system32"`)
	setUp.Dir, setUp.Env = stage, append(env, "HOME="+stage, "PATH="+os.Getenv("PATH"))
	if err := setUp.Run(); err != nil {
		return fmt.Errorf("set up Wine: %w", err)
	}
	for _, test := range windowsTests {
		run := exec.Command("wine", filepath.Join(stage, filepath.Base(test.pkg)+".test.exe"))
		run.Env = setUp.Env
		report(test.shows, oc.Run(run))
	}
	for _, openCode := range windowsOpenCodes {
		if err := openCode.play(stage, filepath.Join(prefix, "drive_c", "users", "root"), env, report); err != nil {
			return err
		}
	}
	return nil
}

// play fills the Windows user's folder afresh, and plays a recovery there.
func (o windowsOpenCode) play(stage, userFolder string, wineEnv []string, report reporter) error {
	for _, old := range []string{".config", ".local", ".cache"} {
		if err := os.RemoveAll(filepath.Join(userFolder, old)); err != nil {
			return err
		}
	}
	if o.generation == oc.V1 {
		// The home must name this version's plugin package, or OpenCode would try to install it.
		os.Setenv("OPENCODE_TURBO_TEST_VERSION", o.version)
	}
	model := oc.NewModel()
	defer model.Close()
	// The home needs no Close: OpenCode 2's service ends with our namespace.
	home, err := o.generation.NewHome(userFolder, filepath.Join(o.folder(), "opencode.cmd"), model)
	if err != nil {
		return err
	}
	wrapper := func(args ...string) *exec.Cmd {
		command := home.Command("wine", append([]string{filepath.Join(stage, "opencode-turbo.exe")}, args...)...)
		// Windows has no PWD or SHELL. Wine puts WINEPATH on the Windows PATH, and shows / as Z:.
		command.Env = slices.DeleteFunc(command.Env, func(entry string) bool {
			return strings.HasPrefix(entry, "PWD=") || strings.HasPrefix(entry, "SHELL=")
		})
		command.Env = append(command.Env, wineEnv...)
		command.Env = append(command.Env, "WINEPATH=Z:"+strings.ReplaceAll(o.folder(), "/", `\`))
		return command
	}
	report("run around OpenCode "+o.version, checkRun(model, wrapper))
	if o.generation == oc.V1 { // OpenCode 2's TUI does not start under Wine 8: it fails to remove a lock of its own
		report("TUI around OpenCode "+o.version, checkTUIWithNoRow(model, wrapper()))
	}
	return nil
}
