//go:build linux

package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/drainstop/drainstop/internal/drain"
	"github.com/drainstop/drainstop/internal/wire"
)

const (
	// answerTimeout is what a question may take beyond the controller's own long poll.
	answerTimeout = 3 * time.Second
	retryPause    = 250 * time.Millisecond
	// reportPause spaces the reports within a phase, since each is a write to the API.
	reportPause = 2 * time.Second
)

// controller is the agent's side of the protocol.
type controller struct {
	addresses []string
	// preferred indexes the address that answered last.
	preferred atomic.Int32
	tls       *tls.Config
	tokenPath string
}

func newController(c *wire.Controller) *controller {
	roots := x509.NewCertPool()
	for _, der := range c.CA {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			roots.AddCert(certificate)
		}
	}
	return &controller{
		addresses: c.Addresses, tokenPath: wire.TokenPath,
		tls: &tls.Config{RootCAs: roots, ServerName: c.ServerName, MinVersion: tls.VersionTLS13},
	}
}

func (c *controller) post(ctx context.Context, path string, body []byte) ([]byte, error) {
	token, err := os.ReadFile(c.tokenPath)
	if err != nil {
		return nil, err
	}
	failure := errors.New("it has no address")
	first := int(c.preferred.Load())
	for i := range c.addresses {
		which := (first + i) % len(c.addresses)
		r, err := request{
			address: c.addresses[which], tls: c.tls, method: "POST", path: path, body: body,
			headers: []wire.Header{{Name: "Authorization", Value: "Bearer " + strings.TrimSpace(string(token))}},
		}.do(ctx)
		if err == nil && r.ok() {
			c.preferred.Store(int32(which))
			return r.body, nil
		} else if err == nil {
			return nil, fmt.Errorf("it answered %d: %s", r.status, clip(string(r.body), 200))
		} else if i == 0 {
			failure = err
		}
	}
	return nil, failure
}

// follow asks until ctx ends, and passes on each change.
func (c *controller) follow(ctx context.Context, start time.Time, log logger, heard func(drain.Word)) {
	var word drain.Word
	for pause := retryPause; ctx.Err() == nil; {
		answer, err := c.ask(ctx, word)
		if err == nil {
			word, pause = drain.Word{Answer: answer, At: time.Since(start)}, retryPause
			heard(word)
			continue
		}
		if !word.Silent && ctx.Err() == nil {
			log.printf("the controller doesn't answer, so floors apply until it does: %v", err)
		}
		word.Silent = true
		heard(word)
		sleep(ctx, pause)
		pause = min(2*pause, wire.LongPoll)
	}
}

func (c *controller) ask(ctx context.Context, last drain.Word) (*wire.Answer, error) {
	var question wire.Question
	timeout := answerTimeout
	if last.Answer != nil && !last.Silent {
		question.Known, timeout = last.Answer.Version, timeout+wire.LongPoll
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, _ := json.Marshal(question) // a Question holds nothing that can fail to encode
	body, err := c.post(ctx, wire.AskPath, body)
	if err != nil {
		return nil, err
	}
	answer := new(wire.Answer)
	return answer, json.Unmarshal(body, answer)
}

// report tries for as long as it may take. The controller takes a report twice without harm.
func (c *controller) report(r wire.Report, patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	body, _ := json.Marshal(r) // nor does a Report
	for range 3 {
		if _, err := c.post(ctx, wire.ReportPath, body); err == nil {
			return
		}
		sleep(ctx, patience/10)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
