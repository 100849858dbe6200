//go:build linux

package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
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
	// lendFor is long enough for the drain to take in an answer and make its report.
	lendFor = 20 * time.Millisecond
)

// controller is the agent's side of the protocol.
type controller struct {
	addresses []string
	// preferred indexes the address that answered last.
	preferred atomic.Int32
	tls       *tls.Config
	tokenPath string
	// loan passes the questions' line to a report, and repaid says when that is done with it.
	loan   chan *line
	repaid chan struct{}
}

func newController(c *wire.Controller) *controller {
	roots := x509.NewCertPool()
	for _, der := range c.CA {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			roots.AddCert(certificate)
		}
	}
	return &controller{
		addresses: c.Addresses, tokenPath: wire.TokenPath, loan: make(chan *line), repaid: make(chan struct{}),
		tls: &tls.Config{RootCAs: roots, ServerName: c.ServerName, MinVersion: tls.VersionTLS13},
	}
}

func (c *controller) dial(ctx context.Context) (net.Conn, error) {
	failure := errors.New("it has no address")
	first := int(c.preferred.Load())
	for i := range c.addresses {
		which := (first + i) % len(c.addresses)
		conn, err := request{address: c.addresses[which], tls: c.tls}.dial(ctx)
		if err == nil {
			c.preferred.Store(int32(which))
			return conn, nil
		} else if i == 0 {
			failure = err
		}
	}
	return nil, failure
}

// line is a connection to one replica, made when it is needed and kept while it works.
// Questions stay with a replica because another would start a canary round of its own.
type line struct {
	*controller
	conn net.Conn
}

func (l *line) post(ctx context.Context, path string, body []byte) ([]byte, error) {
	token, err := os.ReadFile(l.tokenPath)
	if err != nil {
		return nil, err
	}
	reused := l.conn != nil
	if !reused {
		if l.conn, err = l.dial(ctx); err != nil {
			return nil, err
		}
	}
	r, err := request{
		address: l.tls.ServerName, method: "POST", path: path, body: body,
		headers: []wire.Header{{Name: "Authorization", Value: "Bearer " + strings.TrimSpace(string(token))}},
	}.exchange(ctx, l.conn)
	if err == nil && !r.ok() {
		err = fmt.Errorf("it answered %d: %s", r.status, clip(string(r.body), 200))
	}
	if err != nil {
		if l.hangUp(); reused && ctx.Err() == nil {
			return l.post(ctx, path, body)
		}
	}
	return r.body, err
}

func (l *line) hangUp() {
	if l.conn != nil {
		_ = l.conn.Close()
	}
	l.conn = nil
}

// follow asks until ctx ends, and passes on each change.
func (c *controller) follow(ctx context.Context, start time.Time, log logger, heard func(drain.Word)) {
	l := &line{controller: c}
	defer l.hangUp()
	var word drain.Word
	for pause := retryPause; ctx.Err() == nil; {
		answer, err := l.ask(ctx, word)
		if err == nil {
			news := word.Answer == nil || word.Answer.Version != answer.Version
			word, pause = drain.Word{Answer: answer, At: time.Since(start)}, retryPause
			if heard(word); news {
				c.lend(l)
			}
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

// lend puts off the next question, because most reports follow news. On this line they
// need no handshake, which would delay the release, and in a wave of drains would be most
// of the controller's work.
func (c *controller) lend(l *line) {
	for over := time.After(lendFor); ; {
		select {
		case c.loan <- l:
			<-c.repaid
		case <-over:
			return
		}
	}
}

func (l *line) ask(ctx context.Context, last drain.Word) (*wire.Answer, error) {
	var question wire.Question
	timeout := answerTimeout
	if last.Answer != nil && !last.Silent {
		question.Known, timeout = last.Answer.Version, timeout+wire.LongPoll
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, _ := json.Marshal(question) // a Question holds nothing that can fail to encode
	body, err := l.post(ctx, wire.AskPath, body)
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
	l := &line{controller: c}
	select {
	case l = <-c.loan:
		defer func() { c.repaid <- struct{}{} }()
	default:
		defer l.hangUp()
	}
	for range 3 {
		if _, err := l.post(ctx, wire.ReportPath, body); err == nil {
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
