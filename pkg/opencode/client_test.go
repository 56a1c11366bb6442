package opencode

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestABadAddressIsLoggedWithoutItsLogin(t *testing.T) {
	var log strings.Builder
	_, err := NewClient(Server{URL: "me:hunter@host"}, slog.New(slog.NewTextHandler(&log, nil)))
	if err == nil || !strings.Contains(log.String(), "no client can be made") || strings.Contains(log.String(), "hunter") {
		t.Errorf("got %v, and the log has %q", err, &log)
	}
}

func TestOverHTTPSUnderAPath(t *testing.T) {
	var patched string
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.URL.RequestURI() != "/oc/session/s?directory=%2Fa+b" {
			fmt.Fprint(w, "<html>")
		} else if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPatch {
			patched = string(body)
		}
	}))
	defer server.Close()
	connect := func(password string) *Client {
		client, err := NewClient(Server{URL: server.URL + "/oc/", Username: "me", Password: password}, nil)
		if err != nil {
			t.Fatal(err)
		}
		trusted := &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
		client.pooled.(*http.Transport).TLSClientConfig, client.fresh.(*http.Transport).TLSClientConfig = trusted, trusted
		return client
	}

	_, err := connect("secret").Call(t.Context(), http.MethodPatch, "/session/s", url.Values{"directory": {"/a b"}}, []int{1})
	if err != nil || patched != "[1]" {
		t.Errorf("patched %s: %v", patched, err)
	}
	if _, err := connect("wrong").Version(t.Context()); !errors.Is(err, ErrUnauthorized) {
		t.Errorf("with a wrong password: %v", err)
	}
	if _, err := connect("secret").Version(t.Context()); !errors.Is(err, ErrUnknownAPI) {
		t.Errorf("with a page for an answer: %v", err)
	}
	if _, local := connect("secret").Name(); local {
		t.Error("a port behind https was taken for the server's own")
	}
}

// Go spares only loopback addresses the proxy by itself. The test opens no connection.
func TestNoAddressOfThisMachineGoesThroughAProxy(t *testing.T) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		t.Fatal(err)
	}
	usesProxy := func(host string) bool {
		client, err := NewClient(Server{URL: "http://" + net.JoinHostPort(host, "4096")}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return client.Forwarder().Transport.(*http.Transport).Proxy != nil
	}
	for _, address := range addresses {
		if host := address.(*net.IPNet).IP.String(); usesProxy(host) {
			t.Errorf("requests to %s would go through HTTP_PROXY", host)
		}
	}
	if !usesProxy("example.test") {
		t.Error("requests to another machine would not")
	}
}
