//go:build linux

package scale

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
)

// patience bounds every wait.
const patience = 3 * time.Minute

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func await(b *testing.B, what string, attempt func() error) {
	b.Helper()
	var last error
	if wait.PollUntilContextTimeout(b.Context(), 200*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		last = attempt()
		return last == nil, nil
	}) != nil {
		b.Fatalf("gave up waiting for %s: %v", what, last)
	}
}

// each works on a few items at a time.
func each[T any](b *testing.B, items []T, work func(T) error) {
	b.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() error { return work(item) })
	}
	check(b, group.Wait())
}

// daemon runs cmd until stop is called or b ends. A failure shows the end of its log.
func daemon(b *testing.B, cmd *exec.Cmd) (stop func()) {
	b.Helper()
	output, err := os.Create(filepath.Join(b.TempDir(), "log"))
	check(b, err)
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		b.Fatalf("%v; `make build` makes drainstop, and `hack/lab/lab tools` installs etcd and kube-apiserver", err)
	}
	stop = sync.OnceFunc(func() {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), output.Close()
	})
	b.Cleanup(func() {
		if stop(); b.Failed() {
			text, _ := os.ReadFile(output.Name())
			b.Logf("%s:\n%s", filepath.Base(cmd.Path), text[max(0, len(text)-1500):])
		}
	})
	return stop
}

func fetch(ctx context.Context, client *http.Client, method, url, token string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return body, err
}

// reportTimes gives the median and the 99th percentile.
func reportTimes(b *testing.B, name string, times []time.Duration) {
	slices.Sort(times)
	for _, percent := range []int{50, 99} {
		b.ReportMetric(times[(len(times)*percent+99)/100-1].Seconds()*1000, fmt.Sprintf("%s-p%d-ms", name, percent))
	}
}
