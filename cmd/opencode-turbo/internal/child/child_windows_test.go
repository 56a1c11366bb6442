package child

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/windows"
)

// roleVariable makes this binary play the wrapper, the command that it hands through to, or the service that the command starts.
const roleVariable = "CHILD_TEST_ROLE"

func playing(role string) *exec.Cmd {
	command := exec.Command(os.Args[0])
	command.Env = append(os.Environ(), roleVariable+"="+role)
	return command
}

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		os.Exit(m.Run())
	case "wrapper":
		_, _ = Replace(os.Args[0], nil, playing("command").Env)
	case "command":
		_, _ = os.Stdin.Read(make([]byte, 1))
		service := playing("service")
		Detach(service)
		if service.Start() == nil {
			fmt.Println(os.Getpid(), service.Process.Pid)
		}
	}
	time.Sleep(time.Minute)
}

func TestAServiceOutlivesAKilledWrapper(t *testing.T) {
	wrapper := playing("wrapper")
	in, _ := wrapper.StdinPipe()
	out, _ := wrapper.StdoutPipe()
	if err := wrapper.Start(); err != nil {
		t.Fatal(err)
	}
	defer wrapper.Process.Kill()
	time.Sleep(2 * time.Second) // so that the command is in the job before it starts the service
	in.Close()
	var commandID, serviceID uint32
	if _, err := fmt.Fscan(bufio.NewReader(out), &commandID, &serviceID); err != nil {
		t.Fatal(err)
	}
	open := func(id uint32) windows.Handle {
		handle, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_TERMINATE, false, id)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = windows.TerminateProcess(handle, 1) })
		return handle
	}
	command, service := open(commandID), open(serviceID)
	_ = wrapper.Process.Kill()
	if event, _ := windows.WaitForSingleObject(command, 30_000); event != windows.WAIT_OBJECT_0 {
		t.Error("the command outlived the wrapper")
	}
	if event, _ := windows.WaitForSingleObject(service, 1000); event == windows.WAIT_OBJECT_0 {
		t.Error("the service died with the wrapper")
	}
}
