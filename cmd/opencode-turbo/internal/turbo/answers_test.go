package turbo

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
)

func TestAReportAsksOnlyAnAddressThatALiveWrapperUses(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		const message = `{"info": {"role": "assistant", "time": {"created": %d, "completed": %d}}, "parts": [{"type": "text", "text": %q}]}`
		// The second begins just before the first turn's end, and ends just after its own turn's.
		fmt.Fprintf(w, "["+message+", "+message+"]", 1100, 1900, "First answer.", 1990, 4010, "Second answer.")
	}))
	defer server.Close()
	c := journalCommand{System: process.System{Env: []string{"XDG_STATE_HOME=" + t.TempDir()}}}
	sentences := func(live bool) (all []string) {
		stories := make([]journal.Story, 3)
		for i := range stories {
			stories[i].Session = journal.Session{Live: live, Wrapper: journal.Wrapper{Server: journal.Server{Generation: 1, Kind: journal.Joined, URL: server.URL}}}
			stories[i].Turn = journal.Turn{Session: "ses_a", State: journal.Done, Started: time.Unix(int64(2*i+1), 0), Since: time.Unix(int64(2*i+2), 0)}
		}
		c.addLastSentences(stories)
		for _, story := range stories {
			all = append(all, story.LastSentence)
		}
		return all
	}
	if sentences(false); requests.Load() > 0 {
		t.Error("an address that nobody vouches for was asked")
	}
	if got, want := fmt.Sprintf("%q", sentences(true)), `["First answer." "Second answer." ""]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
