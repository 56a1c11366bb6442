package servers

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

func TestBanner(t *testing.T) {
	at := func(host, port string) Address { return Address{Host: host, Port: port} }
	// A bar ends a chunk.
	for output, want := range map[string]Banner{
		"opencode server listening on http://127.0.0.1:40|96\n":                                                         {Address: at("127.0.0.1", "4096")},
		"\x1b[1mWeb interface:  \x1b[0m http://[::1]:81/\n":                                                             {Address: at("[::1]", "81")},
		"server listening on http://0.0.0.0:82\n|server password se|cret\n":                                             {Address: at("0.0.0.0", "82"), Password: "secret"},
		`{"url":"http://127.0.0.1:83"}` + "\n":                                                                          {Address: at("127.0.0.1", "83")},
		"ready at http://localhost:84\n":                                                                                {Address: at("localhost", "84"), Guessed: true},
		"a plugin at http://localhost:85\n|listening on http://localhost:86\n":                                          {Address: at("localhost", "86")},
		"listening on http://localhost:87\n|" + strings.Repeat("a line\n", 200) + "|listening on http://localhost:88\n": {Address: at("localhost", "87")},
		"starting\n": {},
	} {
		var passed strings.Builder
		reader := NewBannerReader(&passed)
		for chunk := range strings.SplitSeq(output, "|") {
			io.WriteString(reader, chunk)
		}
		if got := <-reader.Banners; got != want || passed.String() != strings.ReplaceAll(output, "|", "") {
			t.Errorf("%q gave %+v, want %+v; passed on %q", output, got, want, &passed)
		}
	}
}

func TestCheckLogin(t *testing.T) {
	for password, want := range map[string]error{"ours": nil, "": ErrOpenServer, "another": ErrOtherPassword} {
		first := make(chan bool, 1)
		first <- true
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-first: // as OpenCode 1 may, it never answers
				<-r.Context().Done()
			default:
			}
			if _, sent, _ := r.BasicAuth(); password != "" && sent != password {
				w.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprint(w, `{"version": "1.19.5"}`)
		}))
		defer server.Close()
		client, _ := opencode.NewClient(opencode.Server{URL: server.URL, Password: "ours"}, nil)
		if got := CheckLogin(t.Context(), client); !errors.Is(got, want) {
			t.Errorf("a server with the password %q: %v, want %v", password, got, want)
		}
	}
}

func TestChooseServer(t *testing.T) {
	home, disabled := t.TempDir(), t.TempDir()
	folder := filepath.Join(disabled, ".config", "opencode")
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(filepath.Join(folder, "service.json"), []byte(`{"disabled": true}`), 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		env  process.Env
		args string
		want ServerKind
	}{
		{process.Env{"HOME=" + home}, "-c", SharedService},
		{process.Env{"HOME=" + home}, "--standalone=false", SharedService},
		{process.Env{"HOME=" + home}, "--standalone", OwnServer},
		{process.Env{"HOME=" + disabled}, "", OwnServer},
		{process.Env{"HOME=" + home, "OPENCODE_CONFIG_DIR=" + folder}, "", OwnServer},
		{process.Env{"HOME=" + home, "XDG_CONFIG_HOME=" + filepath.Dir(folder)}, "", OwnServer},
		{process.Env{"HOME=" + disabled}, "--server http://a:1", GivenServer},
	} {
		if got := ChooseServer(c.env, cmdline.V2.Parse(strings.Fields(c.args), true)); got != c.want {
			t.Errorf("%q with %q: kind %d, want %d", c.args, c.env, got, c.want)
		}
	}
}
