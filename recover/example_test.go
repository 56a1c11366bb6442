package recover_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
)

func Example() {
	client, err := opencode.NewClient(opencode.Server{URL: "http://localhost:4096"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	supervisor := recovery.New(recovery.Options{Settings: config.Load().Settings})
	if err := supervisor.Run(context.Background(), client, recovery.Private); err != nil {
		log.Fatal(err)
	}
}

func ExampleExplain() {
	failure := api.Error{Name: "APIError", Data: api.ErrorData{StatusCode: 429, Message: "Rate limit reached. Try again in 1m30s."}}
	verdict := recovery.Explain(config.Default(), failure, time.Now())
	fmt.Println(verdict.Action, verdict.Wait)
	// Output: limit 1m30s
}
