package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestReadHeaders(t *testing.T) {
	file := filepath.Join(t.TempDir(), "headers")
	if err := os.WriteFile(file, []byte("\uFEFFauthorization: Bearer a:b\r\n\r\nAccept: text/html\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	want := http.Header{"Authorization": {"Bearer a:b"}, "Accept": {"text/html", "*/*"}}
	if got, err := readHeaders([]string{"@" + file, "Accept:*/*"}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := readHeaders([]string{"Bearer secret"}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("want an error without the value, got %v", err)
	}
}

func TestCheckWritableChangesNothing(t *testing.T) {
	dir := t.TempDir()
	old := filepath.Join(dir, "old.html")
	if err := os.WriteFile(old, []byte("earlier"), 0o600); err != nil {
		t.Fatal(err)
	}
	if checkWritable(old) != nil || checkWritable(filepath.Join(dir, "new.html")) != nil || checkWritable(dir) == nil {
		t.Error("want files accepted and a folder refused")
	}
	left, _ := os.ReadDir(dir)
	if content, _ := os.ReadFile(old); string(content) != "earlier" || len(left) != 1 {
		t.Errorf("left %v, and %q", left, content)
	}
}
