package child

import (
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Replace runs the program on our console and returns its exit code: Windows has no exec.
func Replace(path string, args, env []string) (code int, err error) {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // the console sends it to the program too
	command := exec.Command(path, args...)
	command.Env = env
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	running, err := Start(command)
	if err != nil {
		return 126, err
	}
	return running.Code(), nil
}

// Isolate gives command a process group of its own, out of reach of Ctrl-C.
func Isolate(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}

// Detach gives command no console, so that it outlives ours.
func Detach(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}

// KillGroup kills an isolated program.
func KillGroup(process *os.Process) error { return process.Kill() }

// Forwarded are the signals that a program running in our place should get.
var Forwarded = []os.Signal{os.Interrupt}

// Mimic does nothing: no signal ends a program here.
func Mimic(int) {}

// MimicCtrlC does nothing either.
func MimicCtrlC(int) {}

func terminate(command *exec.Cmd) { kill(command) }

// isolated reports whether what the program starts is to end with it. Any other
// program may start OpenCode 2's shared service, which must live on.
func isolated(command *exec.Cmd) bool {
	return command.SysProcAttr != nil && command.SysProcAttr.CreationFlags&windows.CREATE_NEW_PROCESS_GROUP != 0
}

// kill takes an isolated program's whole tree, since Windows has no process groups to signal.
func kill(command *exec.Cmd) {
	if isolated(command) {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(command.Process.Pid)).Run()
	}
	_ = command.Process.Kill()
}

// tie puts the program into a job that Windows ends when our handle to it closes.
func tie(command *exec.Cmd) (untie func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	limit := func(flags uint32) {
		var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
		limits.BasicLimitInformation.LimitFlags = flags
		_, _ = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	}
	flags := uint32(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
	if !isolated(command) {
		flags |= windows.JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK // what it starts stays outside the job
	}
	limit(flags)
	// WithHandle fails only for a program that has already ended.
	_ = command.Process.WithHandle(func(handle uintptr) { err = windows.AssignProcessToJobObject(job, windows.Handle(handle)) })
	return func() {
		limit(0) // what the program left running on purpose lives on
		_ = windows.CloseHandle(job)
	}, err
}

// SuspendWithUs does nothing: Windows has no job control.
func (c *Child) SuspendWithUs() {}
