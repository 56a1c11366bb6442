package recover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// bench is a Supervisor around a server and an adapter that only note what they are asked.
type bench struct {
	*Supervisor
	t *testing.T

	mu        sync.Mutex
	performed []string
	commands  []fact.Command
	// on replaces the answer to a kind of command, and "Paths" that of the server's paths.
	on map[string]func(context.Context) fact.Answer
}

func newBench(t *testing.T, lockDir string) *bench {
	settings := config.Default()
	settings.Status.Toasts = false
	return &bench{Supervisor: New(Options{Settings: settings, Directory: "/project", LockDir: lockDir}), t: t, on: map[string]func(context.Context) fact.Answer{}}
}

// start runs the supervisor until stop, which returns Run's error.
func (b *bench) start(sharing Sharing) (stop func() error) {
	ctx, cancel := context.WithCancel(b.t.Context())
	result := make(chan error, 1)
	go func() { result <- b.drive(ctx, b, sharing) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-result
	})
	b.t.Cleanup(func() { stop() })
	synctest.Wait()
	return stop
}

func (b *bench) awaitAdapter(context.Context, func(error)) fact.Adapter { return b }
func (b *bench) Name() (string, bool)                                   { return "4096", true }

func (b *bench) Paths(ctx context.Context, directory string) (home, resolved string, err error) {
	home, _ = os.UserHomeDir()
	return home, directory, b.answer(ctx, "Paths").Err
}

func (b *bench) Follow(ctx context.Context) {
	b.report(fact.Fact{Body: fact.Connected{}})
	<-ctx.Done()
}

func (b *bench) Perform(ctx context.Context, command fact.Command) fact.Answer {
	b.mu.Lock()
	b.commands = append(b.commands, command)
	b.mu.Unlock()
	return b.answer(ctx, strings.TrimPrefix(fmt.Sprintf("%T", command.Do), "fact."))
}

func (b *bench) answer(ctx context.Context, kind string) fact.Answer {
	b.mu.Lock()
	b.performed = append(b.performed, kind)
	replacement := b.on[kind]
	b.mu.Unlock()
	if replacement != nil {
		return replacement(ctx)
	}
	return fact.Answer{Reading: fact.Reading{Newest: fact.Same}}
}

func (b *bench) set(kind string, answer func(context.Context) fact.Answer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.on[kind] = answer
}

func (b *bench) tell(bodies ...fact.Body) {
	for _, body := range bodies {
		b.report(fact.Fact{SessionID: "s", Body: body})
	}
	synctest.Wait()
}

func (b *bench) prompt() {
	b.tell(fact.Described{Directory: "/project"}, fact.Prompted{ID: "p", By: fact.ByUser, At: time.Now()}, fact.Working{Position: "m", State: status.Waiting})
}

// failTurn ends a turn in an outage that states this wait.
func (b *bench) failTurn(wait time.Duration) {
	b.prompt()
	data := api.ErrorData{StatusCode: 503, ResponseHeaders: map[string]string{"retry-after-ms": fmt.Sprint(wait.Milliseconds())}}
	b.tell(fact.TurnEnded{Position: "m", Outcome: fact.Failed, Error: api.Error{Name: "APIError", Data: data}})
}

// after lets time pass, and then expects a kind of command to have been given so often in all.
func (b *bench) after(d time.Duration, kind string, times int) {
	b.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := len(slices.DeleteFunc(slices.Clone(b.performed), func(k string) bool { return k != kind })); got != times {
		b.t.Fatalf("%s was given %d times, want %d: %v", kind, got, times, b.performed)
	}
}

func hang(ctx context.Context) fact.Answer {
	<-ctx.Done()
	return fact.Answer{Err: ctx.Err()}
}

func TestACountdownEndsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		b.start(Private)
		b.failTurn(time.Hour)
		b.after(time.Hour-time.Millisecond, "Continue", 0)
		b.after(time.Millisecond, "Continue", 1)
	})
}

func TestAReaderOfStatesSleepsThroughTextUnlessThatEndsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		b.start(Private)
		b.prompt()
		all, states := b.Changes(t.Context()), b.States().Changes(t.Context())
		wakesAtText := func(changes <-chan struct{}) bool {
			for len(changes) > 0 {
				<-changes
			}
			b.tell(fact.Wrote{Tokens: 1})
			return len(changes) > 0
		}
		if !wakesAtText(all) || wakesAtText(states) {
			t.Fatal("text must wake a reader of all changes, and no reader of states")
		}
		time.Sleep(time.Hour)
		if !b.Snapshot().Session("s").Stalled || !wakesAtText(states) {
			t.Fatal("the end of a stall did not wake a reader of states")
		}
	})
}

func TestASecondRunRepeatsACheckThatWasOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		b.set("Check", hang)
		stop := b.start(Private)
		b.failTurn(0)
		b.after(time.Second, "Check", 1)
		if err := stop(); err != nil {
			t.Fatal(err)
		}
		b.set("Check", nil)
		b.start(Private)
		b.after(time.Second, "Continue", 1)
	})
}

func TestACancelBetweenRunsIsMarkedInTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		stop := b.start(Private)
		b.failTurn(time.Minute)
		stop()
		b.Cancel("s")
		b.start(Private)
		b.after(time.Hour, "MarkCancel", 1)
		b.after(0, "Continue", 0)
	})
}

func TestTidyingOutlastsTheRunButNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		b.set("MarkCancel", hang)
		stop := b.start(Private)
		b.failTurn(time.Minute)
		b.Cancel("s")
		began := time.Now()
		if stop(); time.Since(began) != tidyTimeout {
			t.Fatalf("the run ended after %s", time.Since(began))
		}
	})
}

func TestAPanicTurnsRecoveryOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		b.set("Check", func(context.Context) fact.Answer { panic("broken") })
		result := make(chan error)
		go func() { result <- b.drive(t.Context(), b, Private) }()
		synctest.Wait()
		b.failTurn(0)
		if err, snapshot := <-result, b.Snapshot(); err == nil || snapshot.Link != status.Unsupported || snapshot.LinkProblem != "internal error: broken" {
			t.Fatalf("Run returned %v, and the snapshot is %+v", err, snapshot)
		}
	})
}

func TestChangesIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		b.start(Private)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		time.AfterFunc(time.Second, func() { b.Show("session") })
		changes := 0
		for range b.Changes(ctx) {
			changes++
		}
		if changes < 2 {
			t.Fatalf("%d changes came", changes)
		}
	})
}

func TestALateTimerIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		b.start(Private)
		b.prompt()
		// A timer stands still while the machine sleeps.
		b.locked(func() { b.run.timer.Stop() })
		time.Sleep(time.Hour)
		b.tick(b.run)
		if b.Snapshot().Session("s").Stalled {
			t.Fatal("the sleep counted as silence")
		}
		if time.Sleep(10 * time.Minute); !b.Snapshot().Session("s").Stalled {
			t.Fatal("the silence after it did not")
		}
	})
}

func TestOneWrapperLeadsAndTheNextTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := t.TempDir()
		first, second := newBench(t, locks), newBench(t, locks)
		first.start(Hosted)
		second.start(Joined)
		if first.Snapshot().Following || !second.Snapshot().Following {
			t.Fatal("the first does not lead")
		}
		second.failTurn(0)
		second.after(5*time.Second, "Continue", 0)
		first.report(fact.Fact{Body: fact.Disconnected{Err: opencode.ErrUnauthorized}})
		second.after(takeoverInterval, "Continue", 1)
		if snapshot := first.Snapshot(); snapshot.Link != status.Offline || snapshot.LinkProblem != opencode.ErrUnauthorized.Error() {
			t.Fatalf("the first is %+v", snapshot)
		}
	})
}

func TestAClaimedTurnIsLeftToAWrapperOfAllSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := t.TempDir()
		tui, watch := newBench(t, locks), newBench(t, locks)
		tui.start(Shared)
		stopWatch := watch.start(Joined)
		if watch.Snapshot().Following {
			t.Fatal("a Shared supervisor holds the lock")
		}
		tui.Claim("s", "p")
		tui.failTurn(0)
		tui.after(time.Second, "Continue", 0)
		stopWatch()
		tui.after(tickInterval, "Continue", 1)
	})
}

func TestTurningRecoveryOnAndOffMovesTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := t.TempDir()
		first, second := newBench(t, locks), newBench(t, locks)
		on := first.options.Settings
		off := on
		off.Recover.Enabled = false
		first.start(Hosted)
		second.start(Joined)
		first.SetSettings(off)
		if second.after(takeoverInterval, "Continue", 0); second.Snapshot().Following {
			t.Fatal("a wrapper with recovery off has kept the lock")
		}
		second.SetSettings(off)
		synctest.Wait()
		on.Recover.MaxCost = 1
		first.SetSettings(on)
		first.set("Check", func(context.Context) fact.Answer {
			return fact.Answer{Reading: fact.Reading{Running: true, Newest: fact.Same}}
		})
		first.prompt()
		first.tell(fact.StepEnded{Cost: 2})
		first.after(time.Second, "Interrupt", 1)
	})
}

func TestAWriteWaitsForTheOneBeforeAndAWithdrawalCallsThatOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		b.start(Private)
		b.set("Continue", func(context.Context) fact.Answer {
			time.Sleep(time.Second)
			return fact.Answer{}
		})
		b.failTurn(0)
		sent := b.commands[len(b.commands)-1]
		if sent.IsCalledOff() {
			t.Fatal("the continuation is called off from the start")
		}
		b.Cancel("s")
		if b.after(time.Second-time.Millisecond, "Withdraw", 0); !sent.IsCalledOff() {
			t.Fatal("the continuation was not called off")
		}
		b.after(time.Millisecond, "MarkCancel", 1)
		if want := []string{"Continue", "Withdraw", "MarkCancel"}; !slices.Equal(b.performed[len(b.performed)-3:], want) {
			t.Fatalf("the writes came as %v", b.performed)
		}
	})
}

func TestACancelIsStoredBeforeASubagentsCountdownIsTakenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, t.TempDir())
		b.start(Hosted)
		b.prompt()
		data := api.ErrorData{StatusCode: 503, ResponseHeaders: map[string]string{"retry-after": "600"}}
		for _, body := range []fact.Body{
			fact.Described{Directory: "/project", ParentID: "s"},
			fact.Prompted{ID: "task", At: time.Now()},
			fact.Working{Position: "n", State: status.Waiting},
			fact.TurnEnded{Position: "n", Outcome: fact.Failed, Error: api.Error{Name: "APIError", Data: data}, Switchable: true},
		} {
			b.report(fact.Fact{SessionID: "subagent", Body: body})
		}
		b.tell(fact.TurnEnded{Position: "m", Outcome: fact.Answered, Reply: fact.Reply{Text: "Nothing yet."}})
		b.after(0, "MarkCountdown", 1)

		b.set("MarkCancel", func(context.Context) fact.Answer {
			time.Sleep(time.Second)
			return fact.Answer{}
		})
		b.Cancel("s")
		b.after(time.Second-time.Millisecond, "MarkCountdown", 1)
		b.after(time.Millisecond, "MarkCountdown", 2)
	})
}

func TestASlowCompactionHoldsUpNoStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		b.start(Private)
		b.set("Compact", hang)
		b.prompt()
		b.tell(fact.TurnEnded{Position: "m", Outcome: fact.Failed, InCompaction: true, Error: api.Error{Name: "APIError", Data: api.ErrorData{StatusCode: 503}}})
		b.after(0, "Compact", 1)
		b.tell(fact.Working{Position: "n", State: status.Compacting})
		b.Stop("s")
		b.after(compactHeadStart, "Interrupt", 1)
	})
}

func TestAJobIsTakenOverOnlyWhenItsWrapperHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := t.TempDir()
		owner, other := newBench(t, locks), newBench(t, locks)
		stopOwner := owner.start(Shared)
		other.start(Shared)
		other.Show("s")
		other.prompt()
		if !other.Snapshot().Session("s").Unprotected {
			t.Fatal("a job that nobody has claimed counts as protected")
		}
		owner.Claim("s", "p")
		owner.prompt()
		if other.after(3*time.Second, "Continue", 0); other.Snapshot().Session("s").Unprotected || !other.Snapshot().Session("s").Foreign {
			t.Fatalf("beside its owner the job is %+v", other.Snapshot().Session("s"))
		}
		stopOwner()
		if other.after(3*time.Second, "Continue", 0); other.Snapshot().Session("s").Foreign {
			t.Fatal("the job was not taken over")
		}
		other.tell(fact.TurnEnded{Position: "m", Reply: fact.Reply{Text: "Done."}})
		if notes, _ := filepath.Glob(filepath.Join(locks, "jobs", "*.json")); len(notes) != 0 {
			t.Fatalf("an ended job has left %v", notes)
		}
	})
}

func TestAFailedReadOfThePathsIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := t.TempDir()
		b := newBench(t, locks)
		b.set("Paths", func(context.Context) fact.Answer { return fact.Answer{Err: errors.New("not yet")} })
		b.start(Joined)
		b.after(3*time.Second, "Paths", 3)
		b.set("Paths", nil)
		b.after(time.Minute, "Paths", 4)
		other := newBench(t, locks)
		if other.start(Joined); !other.Snapshot().Following {
			t.Fatal("the lock was not taken in the end")
		}
	})
}

func TestAServerHasTimeToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refused := errors.New("connection refused")
		own, joined := linkWatch{began: now(), started: true}, linkWatch{began: now()}
		if _, down := own.lost(refused); down {
			t.Error("a server that we start is offline at once")
		}
		if _, down := joined.lost(refused); !down {
			t.Error("a server that should be running is not offline")
		}
		time.Sleep(startTimeout)
		if _, down := own.lost(refused); !down {
			t.Error("a server that never starts is not offline")
		}
	})
}
