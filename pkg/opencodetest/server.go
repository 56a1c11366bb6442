package opencodetest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// Password is the one that Serve gives its server.
const Password = "scripted-password"

// Server is a running OpenCode, seen as a user's client sees it.
type Server struct {
	URL string
	// Directory is the folder that calls are about.
	Directory string
	// Process is nil for a server that Serve did not start.
	Process *exec.Cmd
	// Generation says which API the calls use.
	Generation Generation
	// Password is the server's, if that is not the constant Password.
	Password string
}

// FreePort returns a loopback port that nothing listens on.
func FreePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}

// Serve starts `binary serve`, where binary is OpenCode or the wrapper, and waits until it answers.
func (h *Home) Serve(binary string) (*Server, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	server := &Server{Generation: h.Generation, URL: "http://127.0.0.1:" + port, Directory: h.Project, Process: h.Command(binary, "serve", "--port", port)}
	server.Process.Env = append(server.Process.Env, "OPENCODE_SERVER_PASSWORD="+Password)
	if err := server.Process.Start(); err != nil {
		return nil, err
	}
	if err := server.Await(); err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

// Await waits until the server answers.
func (s *Server) Await() (err error) {
	if !Poll(func() bool { err = s.ping(); return err == nil }) {
		return fmt.Errorf("OpenCode did not answer at %s: %w", s.URL, err)
	}
	return nil
}

// ping gives up soon, because a request made just as OpenCode opens its port may never be answered.
func (s *Server) ping() error {
	path := "/global/health"
	if s.Generation == V2 {
		path = "/api/info"
	}
	_, err := s.call(time.Second, "GET", path, "")
	return err
}

// Close ends the process that Serve started, if any.
func (s *Server) Close() {
	if s.Process == nil {
		return
	}
	s.Process.Process.Kill()
	s.Process.Wait()
}

// Call makes one request with a JSON body, which may be "", and returns the answer.
// The path is the generation's own, so it begins with /api on OpenCode 2.
func (s *Server) Call(method, path, body string) ([]byte, error) {
	return s.call(2*time.Minute, method, path, body)
}

func (s *Server) call(timeout time.Duration, method, path, body string) ([]byte, error) {
	target, err := url.Parse(s.URL + path)
	if err != nil {
		return nil, err
	}
	query := target.Query()
	if s.Generation == V2 {
		query.Set("location[directory]", s.Directory)
	} else {
		query.Set("directory", s.Directory)
	}
	target.RawQuery = query.Encode()
	request, err := http.NewRequest(method, target.String(), bytes.NewBufferString(body))
	if err != nil {
		return nil, err
	}
	// The server may close an idle connection just as it is used again, and a POST is not repeated.
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth("opencode", cmp.Or(s.Password, Password))
	response, err := (&http.Client{Timeout: timeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= 300 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}

// Messages reads a session's whole history, on OpenCode 1 only. History works on both.
// It leaves out the notes with which a wrapper gives the user's model back.
func (s *Server) Messages(session string) (history []v1.Entry, err error) {
	answer, err := s.Call("GET", "/session/"+session+"/message", "")
	if err == nil {
		err = json.Unmarshal(answer, &history)
	}
	return slices.DeleteFunc(history, func(e v1.Entry) bool { return strings.HasSuffix(e.Info.ID, "backturbo") }), err
}

// LastMessage reads a session's newest message, which is zero if it has none. It is for OpenCode 1 only.
func (s *Server) LastMessage(session string) (v1.Message, error) {
	var page [1]v1.Entry
	answer, err := s.Call("GET", "/session/"+session+"/message?limit=1", "")
	if err == nil {
		err = json.Unmarshal(answer, &page)
	}
	return page[0].Info, err
}

const pollInterval = 25 * time.Millisecond

// Poll waits up to 90 s, enough for OpenCode on a loaded machine, for done to hold.
func Poll(done func() bool) bool {
	for deadline := time.Now().Add(90 * time.Second); !done(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
