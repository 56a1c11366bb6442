//go:build unix

package pane

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// far starts script on a terminal with no emulator, and returns its far end.
func far(t testing.TB, script string, wrapped bool) *os.File {
	term := &terminal{t: t}
	term.master, term.device = openPTY(t)
	// OpenCode leaves output processing on.
	o := term.options(`stty raw opost -echo; printf '\1'; ` + script)
	if wrapped {
		p := term.start(o)
		t.Cleanup(func() { term.master.Close(); p.Close() })
	} else {
		term.session(exec.Command(o.Path, o.Args...))
	}
	for first := []byte{0}; first[0] != 1; {
		_, err := term.master.Read(first)
		must(t, err)
	}
	return term.master
}

func echo(t testing.TB, master *os.File, key []byte) {
	_, err := master.Write(key)
	must(t, err)
	_, err = io.ReadFull(master, key)
	must(t, err)
}

func TestRelayDoesNotAllocate(t *testing.T) {
	master, chunk := far(t, "exec cat", true), []byte("\x1b[<35;10;5Mtext\x1b[1m")
	if n := testing.AllocsPerRun(500, func() { echo(t, master, chunk) }); n != 0 {
		t.Errorf("%v allocations for a chunk each way", n)
	}
}

func bareAndWrapped(b *testing.B, script string, measure func(*testing.B, *os.File)) {
	for _, name := range []string{"bare", "pane"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			measure(b, far(b, script, name == "pane"))
		})
	}
}

func BenchmarkRelayThroughput(b *testing.B) {
	const frames = `cell=$(printf '\033[12;34H\033[38;2;238;238;238m┃ some text\033[0m')
		exec yes "$(draw "$cell$cell$cell$cell$cell$cell$cell$cell")"`
	bareAndWrapped(b, frames, func(b *testing.B, master *os.File) {
		chunk := make([]byte, 1<<20)
		b.SetBytes(int64(len(chunk)))
		for b.Loop() {
			_, err := io.ReadFull(master, chunk)
			must(b, err)
		}
	})
}

func BenchmarkKeyToEcho(b *testing.B) {
	bareAndWrapped(b, "exec cat", func(b *testing.B, master *os.File) {
		key, times := []byte("k"), []time.Duration(nil)
		for b.Loop() {
			began := time.Now()
			echo(b, master, key)
			times = append(times, time.Since(began))
		}
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)/2]), "p50-ns")
	})
}
