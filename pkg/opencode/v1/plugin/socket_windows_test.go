package plugin

import (
	"io"
	"os"
	"runtime"
	"strconv"
	"testing"

	"golang.org/x/sys/windows"
)

// The main thread never ends, so the tests are kept off it.
func init() { runtime.LockOSThread() }

// `turbo-dev platforms` runs this test under Wine.
func TestAPipeOutlivesTheThreadThatOpenedIt(t *testing.T) {
	name := socketPrefix(t.Name()) + strconv.Itoa(os.Getpid())
	opener := make(chan windows.Handle, 1)
	go func() {
		defer close(opener)
		runtime.LockOSThread() // so that the thread ends with this goroutine
		stop, err := acceptOne(name, func(connection io.ReadWriteCloser) {
			io.WriteString(connection, "hello")
			t.Cleanup(func() { connection.Close() })
		})
		if err != nil {
			t.Error(err)
			return
		}
		t.Cleanup(stop)
		thread, _ := windows.OpenThread(windows.SYNCHRONIZE, false, windows.GetCurrentThreadId())
		opener <- thread
	}()
	if ended, err := windows.WaitForSingleObject(<-opener, 60_000); ended != windows.WAIT_OBJECT_0 {
		t.Fatalf("the thread has not ended: %v", err)
	}
	client, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if _, err := io.ReadFull(client, make([]byte, len("hello"))); err != nil {
		t.Errorf("the connection was not served: %v", err)
	}
}
