package plugin

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// socketPrefix returns what stands before the name of each socket of a launch.
// On Windows, the local sockets of JavaScript's net module are named pipes.
func socketPrefix(folder string) string { return `\\.\pipe\` + filepath.Base(folder) + "-" }

// acceptOne opens a pipe with room for one client, and calls serve with the connection
// on a goroutine of its own. stop removes a pipe that was never dialled.
func acceptOne(name string, serve func(io.ReadWriteCloser)) (stop func(), err error) {
	pipe, err := createPipe(name)
	if err != nil {
		return nil, err
	}
	dialled, err := windows.CreateEvent(nil, 1, 0, nil)
	if err != nil {
		windows.CloseHandle(pipe)
		return nil, err
	}
	waiting := &windows.Overlapped{HEvent: dialled}
	begun := make(chan struct{})
	// Once the wait is over, the handle is the connection's, and may be closed.
	var cancel sync.Once
	go func() {
		// Windows cancels the wait if the thread that began it ends, and Go may hand a
		// thread to a goroutine that ends it, as fsnotify's does. So this one keeps its thread.
		runtime.LockOSThread()
		err := windows.ConnectNamedPipe(pipe, waiting)
		close(begun)
		if err == windows.ERROR_IO_PENDING {
			err = windows.GetOverlappedResult(pipe, waiting, new(uint32), true)
		}
		runtime.UnlockOSThread()
		cancel.Do(func() {})
		windows.CloseHandle(dialled)
		if err != nil && err != windows.ERROR_PIPE_CONNECTED {
			windows.CloseHandle(pipe)
			return
		}
		serve(os.NewFile(uintptr(pipe), name))
	}()
	<-begun
	return func() { cancel.Do(func() { _ = windows.CancelIoEx(pipe, waiting) }) }, nil
}

// createPipe makes a pipe that only this user can dial, and only from this machine.
func createPipe(name string) (windows.Handle, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return 0, err
	}
	onlyUser, err := windows.SecurityDescriptorFromString("D:P(A;;GA;;;" + user.User.Sid.String() + ")")
	if err != nil {
		return 0, err
	}
	security := windows.SecurityAttributes{SecurityDescriptor: onlyUser}
	security.Length = uint32(unsafe.Sizeof(security))
	const (
		flags           = windows.PIPE_ACCESS_DUPLEX | windows.FILE_FLAG_OVERLAPPED | windows.FILE_FLAG_FIRST_PIPE_INSTANCE
		clients, buffer = 1, 64 << 10
	)
	return windows.CreateNamedPipe(windows.StringToUTF16Ptr(name), flags, windows.PIPE_REJECT_REMOTE_CLIENTS, clients, buffer, buffer, 0, &security)
}
