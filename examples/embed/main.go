// Command embed shows recovery inside a Go tool of your own. It supervises the
// server at the URL that it is given, and prints each session's state as it changes.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: embed http://localhost:4096")
	}
	client, err := opencode.NewClient(opencode.Server{URL: os.Args[1], Password: os.Getenv("OPENCODE_SERVER_PASSWORD")}, nil)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	supervisor := recovery.New(recovery.Options{Settings: config.Default()})
	go func() {
		states := map[string]status.State{}
		for range supervisor.Changes(ctx) {
			for _, session := range supervisor.Snapshot().Sessions {
				if states[session.ID] != session.State {
					states[session.ID] = session.State
					fmt.Println(session.ID, session.State)
				}
			}
		}
	}()
	// Private: this tool is the server's only supervisor.
	if err := supervisor.Run(ctx, client, recovery.Private); err != nil {
		log.Fatal(err)
	}
}
