package turbo

import (
	"context"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/answer"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// answersTimeout is how long a slow server may hold up a report.
const answersTimeout = 3 * time.Second

// addLastSentences asks the servers that are running how the stories' answers ended. It starts none.
func (c journalCommand) addLastSentences(stories []journal.Story) {
	ctx, cancel := context.WithTimeout(context.Background(), answersTimeout)
	defer cancel()
	service := servers.Service(c.Env)
	_, stopped := service.Server()
	shared := service.Client(nil)
	answer.AddLastSentences(ctx, stories, func(session journal.Session) *opencode.Client {
		switch server := session.Wrapper.Server; {
		// Only a live wrapper vouches for an address. Anything may listen on an old one, and would get the password.
		case session.Live && server.URL != "":
			client, _ := servers.NewClient(c.Env, servers.At(c.Env, server.URL, cmdline.Generation(server.Generation)), nil)
			return client
		// The service reads the same database as any other OpenCode 2 of this user.
		case server.Generation >= 2 && stopped == nil:
			return shared
		}
		return nil
	})
}
