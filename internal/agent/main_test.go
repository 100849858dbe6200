//go:build linux

package agent

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drainstop/drainstop/internal/wire"
)

// The guard is called alone, so that nothing could reach PID 1 even if it were broken.
func TestRefusesOutsideAPod(t *testing.T) {
	if err := checkInjected(); err == nil || !strings.Contains(err.Error(), "refusing to run") {
		t.Errorf("got %v", err)
	}
}

func TestInstallTwice(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		if err := install(dir); err != nil {
			t.Fatal(err)
		}
	}
	entries, _ := os.ReadDir(dir)
	if info, err := os.Stat(filepath.Join(dir, "agent")); err != nil || info.Mode() != 0o755 || info.Size() == 0 || len(entries) != 1 {
		t.Errorf("want the agent alone, runnable by any user: %v, %v", entries, err)
	}
}

func TestRequestAgainstARealServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusTeapot)
		_, _ = w.Write([]byte(r.Host + "|" + r.Header.Get("Note") + "|" + r.Header.Get("Smuggled")))
	}))
	defer server.Close()
	got, err := request{
		address: server.Listener.Addr().String(), method: "POST", path: "/", body: []byte("{}"),
		headers: []wire.Header{{Name: "host", Value: "shop"}, {Name: "Note", Value: "a\nSmuggled: b"}},
	}.do(t.Context())
	if err != nil || got.status != http.StatusTeapot || string(got.body) != "shop|a Smuggled: b|" {
		t.Errorf("got %d %q, %v", got.status, got.body, err)
	}
}
