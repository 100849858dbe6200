package haproxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/haproxy"
	"github.com/drainstop/drainstop/internal/haproxy/haproxytest"
)

// softStop returns once HAProxy has stopped listening.
func (p *pod) softStop() {
	p.t.Helper()
	p.process.SoftStop()
	haproxytest.Await(p.t, "the listener to close", func() bool {
		conn, err := net.Dial("tcp", p.port)
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	})
	p.closeUnused()
}

func (p *pod) closeUnused() haproxy.Remains {
	p.t.Helper()
	remains, err := p.api.CloseUnused(p.t.Context())
	check(p.t, err)
	return remains
}

func TestWhatRemainsOfASoftStop(t *testing.T) {
	t.Parallel()
	p := startPod(t, serving(answer))
	p.dial("")
	halfSent, from := p.dial("GET / HTTP/1.1\r\nHo")
	p.await("both connections", func(l haproxy.Load) bool { return l.Clients == 2 })
	if remains := p.closeUnused(); !remains.Listening {
		t.Errorf("before the signal: %+v", remains)
	}
	p.softStop()
	haproxytest.Await(t, "only half a request to remain", func() bool { return p.closeUnused() == haproxy.Remains{Unread: 1} })
	fmt.Fprint(halfSent, "st: a\r\n\r\n")
	expectLine(t, from, "HTTP/1.1 200 OK")
	if remains := p.closeUnused(); remains != (haproxy.Remains{}) {
		t.Errorf("after the last request: %+v", remains)
	}
}

func TestAPausedStreamIsInFlightUntilItEnds(t *testing.T) {
	for _, ending := range []string{"whole", "broken"} {
		t.Run(ending, func(t *testing.T) {
			bothVersions(t, func(t *testing.T, major int) {
				resume := make(chan struct{})
				p := startPod(t, serving(func(w http.ResponseWriter, _ *http.Request) {
					fmt.Fprintln(w, "first")
					_ = http.NewResponseController(w).Flush()
					<-resume
					if ending == "broken" {
						panic(http.ErrAbortHandler)
					}
					fmt.Fprintln(w, "last")
				}))
				response, err := pooled(t, major).Get(p.url)
				check(t, err)
				defer response.Body.Close()
				stream := bufio.NewReader(response.Body)
				expectLine(t, stream, "first")
				p.turnAway()
				p.softStop()
				if l := p.load(); []int{l.HTTP1, l.HTTP2}[major-1] != 1 || l.HTTP1+l.HTTP2+l.Tunnels != 1 {
					t.Errorf("want one request: %+v", l)
				}
				close(resume)
				rest, err := io.ReadAll(stream)
				p.await("the app to be left alone", func(l haproxy.Load) bool { return l.HTTP1+l.HTTP2+l.Pooled == 0 })
				whole, broken := err == nil && string(rest) == "last\n", p.load().Broken
				if whole != (ending == "whole") || whole != (broken == 0) || broken > 1 {
					t.Errorf("the rest is %q (%v), and %d are counted as broken", rest, err, broken)
				}
			})
		})
	}
}

func TestSpareConnectionsStayUntilTheSoftStop(t *testing.T) {
	t.Parallel()
	const get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	p := startPod(t, serving(answer))
	closes := func(from *bufio.Reader) bool {
		response, err := http.ReadResponse(from, nil)
		check(t, err)
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		return response.Close
	}
	used, fromUsed := p.dial(get)
	_, fromSpare := p.dial(get)
	_, fromUnused := p.dial("")
	if closes(fromUsed) || closes(fromSpare) {
		t.Fatal("a client was turned away before the flag")
	}
	p.await("the app's connections to go", func(l haproxy.Load) bool { return l == haproxy.Load{Clients: 3, Connections: 3} })

	p.turnAway()
	fmt.Fprint(used, get)
	_, fromNew := p.dial(get)
	if !closes(fromUsed) || !closes(fromNew) {
		t.Error("a client wasn't turned away")
	}
	p.await("only the spare ones to be left", func(l haproxy.Load) bool { return l == haproxy.Load{Clients: 2, Connections: 4, Reuses: 1} })

	p.softStop()
	for _, from := range []*bufio.Reader{fromSpare, fromUnused} {
		if rest, err := io.ReadAll(from); len(rest) > 0 || err != nil {
			t.Errorf("a spare connection ended with %q (%v)", rest, err)
		}
	}
}

// Clients that send back to back are the likeliest to write just as a connection closes.
func TestBusyPoolsLeaveWithNoLoss(t *testing.T) {
	bothVersions(t, func(t *testing.T, major int) {
		p := startPod(t, serving(answer))
		client := pooled(t, major)
		move := moving(t, client)
		var sent atomic.Int32
		var over atomic.Bool
		var senders sync.WaitGroup
		defer senders.Wait()
		defer over.Store(true)
		for range 4 {
			senders.Go(func() {
				for start := time.Now(); !over.Load() && time.Since(start) < 20*time.Second; sent.Add(1) {
					if got := haproxytest.Post(client, p.url); got != "done" {
						t.Errorf("lost a request: %s", got)
						return
					}
				}
			})
		}
		more := func() {
			from := sent.Load()
			haproxytest.Await(t, "more requests", func() bool { return sent.Load() > from+200 || t.Failed() })
		}
		more()
		move()
		p.turnAway()
		more()
		p.softStop()
		p.await("the pool to leave", func(l haproxy.Load) bool { return l.Clients == 0 })
		more()
		if l := p.load(); l.Broken > 0 || (l.Streams > 0) != (major == 2) {
			t.Errorf("%+v", l)
		}
	})
}
