package opencodetest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
)

// Bed is all that a command needs to run the wrapper: a Home in a temporary
// folder, its Model, and the wrapper's binary.
type Bed struct {
	*Home
	Model   *Model
	Wrapper string
}

// NewBed installs OpenCode if need be, and builds the wrapper if that is "".
func (g Generation) NewBed(wrapper string, progress io.Writer) (*Bed, error) {
	binary, err := g.Install(progress)
	if err != nil {
		return nil, err
	}
	bed, err := g.NewBedAround(binary, wrapper)
	if err != nil || wrapper != "" {
		return bed, err
	}
	fmt.Fprintln(progress, "Building opencode-turbo...")
	if bed.Wrapper, err = BuildWrapper(bed.Dir); err != nil {
		bed.Close()
		return nil, err
	}
	return bed, nil
}

// NewBedAround is NewBed for an OpenCode and a wrapper that are there already.
func (g Generation) NewBedAround(binary, wrapper string) (*Bed, error) {
	dir, err := os.MkdirTemp("", "turbo-")
	if err != nil {
		return nil, err
	}
	bed := &Bed{Model: NewModel(), Wrapper: wrapper}
	if bed.Home, err = g.NewHome(dir, binary, bed.Model); err != nil {
		bed.Model.Close()
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return bed, nil
}

// Close stops OpenCode 2's service and the model, and removes the home.
func (b *Bed) Close() {
	b.Home.Close()
	b.Model.Close()
	os.RemoveAll(b.Dir)
}

// Watch has the wrapper supervise the server at url until stop, and waits until it is connected.
func (b *Bed) Watch(url string) (stop func(), err error) {
	connections := func() int { return strings.Count(b.Log("auto-recover.log"), "msg=connected") }
	before := connections()
	watch := b.Command(b.Wrapper, "turbo", "watch", url, "--password", Password)
	if err := watch.Start(); err != nil {
		return nil, err
	}
	stop = func() {
		watch.Process.Signal(syscall.SIGTERM)
		watch.Wait()
	}
	if !Poll(func() bool { return connections() > before }) {
		stop()
		return nil, fmt.Errorf("the wrapper did not connect:\n%s", b.Log("auto-recover.log"))
	}
	return stop, nil
}
