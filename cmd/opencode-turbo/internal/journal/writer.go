package journal

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// pruneAfter is how many bytes a wrapper writes between two prunings.
	pruneAfter = 1 << 20
	// newFileWeight is what a new file counts for, so that many small ones bring a pruning too.
	newFileWeight = maxSize / maxFileCount
)

// writer appends the lines of one wrapper. It touches the disk only once it has a line.
type writer struct {
	journal Journal
	id      string
	// lock is held from the first line on, and shows readers that the wrapper is alive.
	lock *flock.Flock
	// numbers has the number of each session's present file, where that is not 0.
	numbers    map[string]int
	untilPrune int
}

func newWriter(journal Journal) *writer {
	id := strings.ToLower(rand.Text()[:12])
	return &writer{journal: journal, id: id, lock: flock.New(journal.lockPath(id)), numbers: map[string]int{}}
}

func (w *writer) append(entry Entry) error {
	entry.Version, entry.Wrapper.ID = version, w.id
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	if err := w.holdLock(); err != nil {
		return err
	}
	key := keyOf(entry.Session)
	name := fmt.Sprintf("%s.%s.%06d.jsonl", key, w.id, w.numbers[key])
	opened, err := os.OpenFile(w.journal.path(name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	var lastByte [1]byte
	if info.Size() == 0 {
		w.untilPrune -= newFileWeight
	} else if opened.ReadAt(lastByte[:], info.Size()-1); lastByte[0] != '\n' {
		// A full disk has cut the line before, which must not spoil this one.
		line = append([]byte{'\n'}, line...)
	}
	written, err := opened.Write(append(line, '\n'))
	if info.Size()+int64(written) >= maxFileSize {
		w.numbers[key]++
	}
	if w.untilPrune -= written; w.untilPrune < 0 {
		w.untilPrune = pruneAfter
		w.journal.prune(time.Now())
	}
	return err
}

// holdLock takes the lock, and takes it again if the user has deleted the journal.
func (w *writer) holdLock() error {
	if _, err := os.Stat(w.lock.Path()); err == nil && w.lock.Locked() {
		return nil
	}
	w.lock.Close()
	if err := w.journal.makeFolder(""); err != nil {
		return err
	}
	return w.lock.Lock()
}

func (w *writer) close() {
	if w.lock.Locked() {
		w.lock.Close()
		os.Remove(w.lock.Path())
	}
}
