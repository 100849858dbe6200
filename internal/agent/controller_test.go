//go:build linux

package agent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/drainstop/drainstop/internal/drain"
	"github.com/drainstop/drainstop/internal/wire"
)

func TestQuestionsStayWithOneReplica(t *testing.T) {
	// The version is the caller's address. The rest is what a later release might add.
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" {
			http.Error(w, "no token", http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"version": %q, "deleting": true, "novel": 1, "routes": [{"state": "novel"}]}`, r.RemoteAddr)
	}))
	defer server.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	settings := wire.Controller{
		Addresses:  []string{closed.Listener.Addr().String(), server.Listener.Addr().String()},
		ServerName: "example.com", CA: [][]byte{server.Certificate().Raw},
	}
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	open := func() *line {
		l := &line{controller: newController(&settings)}
		l.tokenPath = token
		t.Cleanup(l.hangUp)
		return l
	}
	l := open()
	ask := func() string {
		answer, err := l.ask(t.Context(), drain.Word{})
		if err != nil {
			t.Fatal(err)
		}
		return answer.Version
	}
	first, second := ask(), ask()
	server.CloseClientConnections()
	if third := ask(); first != second || third == first {
		t.Errorf("want one connection until it is cut, got %s, %s and %s", first, second, third)
	}

	settings.CA = nil
	if _, err := open().ask(t.Context(), drain.Word{}); err == nil {
		t.Error("it trusted a server that its CA didn't sign")
	}
}
