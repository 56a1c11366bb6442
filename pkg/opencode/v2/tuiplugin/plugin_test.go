package tuiplugin

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The tests in cmd/opencode-turbo/internal/mode run tui.js in the real TUI.

func TestTheUsersPluginsAreCarriedOver(t *testing.T) {
	for name, c := range map[string]struct{ file, content, want string }{
		"no settings":         {"", "", `{"plugins":["ours"]}`},
		"the file's list":     {`{"plugins": ["a", {"package": "b"}], "mouse": false}`, "", `{"plugins":["a",{"package":"b"},"ours"]}`},
		"as people save it":   {"\uFEFF{\r\n\"plugins\": [\"a\",], /* b */\r\n} // end", "", `{"plugins":["a","ours"]}`},
		"a broken file":       {`{"plugins": ["a"`, "", `{"plugins":["ours"]}`},
		"no list":             {`{"plugins": "a"}`, "null", `{"plugins":["ours"]}`},
		"the variable's keys": {`{"plugins": ["a"]}`, `{"mouse": false}`, `{"mouse":false,"plugins":["a","ours"]}`},
		"the variable's list": {`{"plugins": ["a"]}`, `{"plugins": ["-*"]}`, `{"plugins":["-*","ours"]}`},
	} {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, "cli.json"), []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := contentWith("ours", Options{ConfigDir: folder, Content: c.content}); got != c.want {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, c.want)
		}
	}
}

func TestTUIJSONCountsUntilThereIsACLIJSON(t *testing.T) {
	folder := t.TempDir()
	for _, c := range []struct{ name, file, want string }{
		{"tui.json", `{"plugin": ["a", ["b", {"c": 1}]], "plugin_enabled": {"d": false, "e": true}} // mine`,
			`{"plugins":["a",{"package":"b","options":{"c":1}},"-d","e","ours"]}`},
		{"cli.json", `{}`, `{"plugins":["ours"]}`},
	} {
		if err := os.WriteFile(filepath.Join(folder, c.name), []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := contentWith("ours", Options{ConfigDir: folder}); got != c.want {
			t.Errorf("with %s: got %s and %v, want %s", c.name, got, err, c.want)
		}
	}
}

func TestOnlyThePluginIsHeard(t *testing.T) {
	plugin, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer plugin.Close()
	ctx, exit := context.WithCancel(t.Context())
	heard := make(chan Report, 10)
	go func() {
		defer close(heard)
		plugin.Listen(ctx, func(report Report) { heard <- report })
	}()
	dial := func(text string) net.Conn {
		connection, err := net.Dial("tcp", plugin.listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { connection.Close() })
		io.WriteString(connection, text)
		return connection
	}
	plugin.BindRetry([]string{"f6"})
	plugin.BindRetry([]string{"f5"})

	silent := dial("")
	wrong := dial(strings.Repeat("x", len(plugin.secret)) + "\n" + `{"type": "retry"}` + "\n")
	if answer, _ := bufio.NewReader(wrong).ReadString('\n'); answer != "" {
		t.Fatalf("a wrong secret got %q", answer)
	}
	tui := dial(plugin.secret + "\n" + `{"type": "prompt", "session": "s", "prompt": "p"}` + "\nnonsense\n")
	if order, _ := bufio.NewReader(tui).ReadString('\n'); order != `{"type":"keys","keys":["f5"]}`+"\n" {
		t.Errorf("the plugin got %q", order)
	}
	if answer, _ := io.ReadAll(silent); len(answer) > 0 {
		t.Errorf("a silent connection got %q", answer)
	}
	if _, err := plugin.listener.Accept(); err == nil {
		t.Error("the port is still open")
	}
	if first, second := <-heard, <-heard; first != (Report{Kind: Prompt, SessionID: "s", PromptID: "p"}) || second.Kind != Fault {
		t.Errorf("heard %+v and %+v", first, second)
	}
	exit()
	for report := range heard {
		t.Errorf("also heard %+v", report)
	}
}
