package drainapp

import (
	"context"
	"errors"
	"go/build"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func (d *Drain) ask(method, path, body string) int {
	answer := httptest.NewRecorder()
	d.server.Handler.ServeHTTP(answer, httptest.NewRequest(method, path, strings.NewReader(body)))
	return answer.Code
}

func (d *Drain) tell(body string) int { return d.ask(http.MethodPost, "/notify", body) }

func wantClear(t *testing.T, d *Drain, want bool, when string) {
	t.Helper()
	if got := d.ask(http.MethodGet, "/all-clear", "") == http.StatusOK; got != want {
		t.Errorf("%s: all-clear is %v, want %v", when, got, want)
	}
}

func TestOnlyTheStandardLibrary(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if strings.Contains(path, ".") {
			t.Errorf("it imports %s", path)
		}
	}
}

func TestListensOnLoopbackOnly(t *testing.T) {
	for _, address := range []string{":8099", "0.0.0.0:8099", "[::]:8099"} {
		if _, err := Listen(address); err == nil || !strings.Contains(err.Error(), `use "127.0.0.1:8099"`) {
			t.Errorf("%s: got %v", address, err)
		}
	}
	d, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	answer, err := http.Post("http://"+d.Addr().String()+"/notify", "application/json", strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	if notice, notified := d.Notice(); !notified || notice.Reason != Unknown {
		t.Errorf("got %v, %v", notice, notified)
	}
}

func TestFirstGoodNoticeCounts(t *testing.T) {
	d := newDrain()
	bad := []int{d.ask(http.MethodGet, "/notify", "{}"), d.tell("soon"), d.tell(`{"deadline": "soon"}`)}
	if _, notified := d.Notice(); notified || !slices.Equal(bad, []int{405, 400, 400}) {
		t.Errorf("bad requests got %v; notified: %v", bad, notified)
	}
	d.tell(`{"reason": "scale-down", "deadline": "2030-01-02T03:04:05Z", "later": 1}`)
	if status := d.tell(`{"reason": "rollout"}`); status != http.StatusOK {
		t.Errorf("a repeat got %d", status)
	}
	if notice, _ := d.Notice(); notice != (Notice{ScaleDown, time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}) {
		t.Errorf("got %v", notice)
	}
}

func TestHolds(t *testing.T) {
	d := newDrain()
	wantClear(t, d, false, "before the notice")
	first, second := d.Hold(), d.Hold()
	d.tell("{}")
	first()
	first()
	wantClear(t, d, false, "with one hold released twice")
	second()
	wantClear(t, d, true, "with both released")
}

func TestConnectionsWithholdTheAllClear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, server, conn := newDrain(), &http.Server{}, &net.TCPConn{}
		d.Watch(server)
		d.tell("{}")
		server.ConnState(conn, http.StateActive)
		time.Sleep(time.Hour)
		wantClear(t, d, false, "during a request")
		server.ConnState(conn, http.StateIdle)
		time.Sleep(idlePatience - 1)
		wantClear(t, d, false, "just after it")
		time.Sleep(time.Nanosecond)
		wantClear(t, d, true, "long after it")
		server.ConnState(conn, http.StateActive)
		server.ConnState(conn, http.StateClosed)
		wantClear(t, d, true, "once closed")
	})
}

func TestSpareConnectionsCountWhileThePoolIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, server := newDrain(), &http.Server{}
		d.Watch(server)
		hot, spare, unused, probe := &net.TCPConn{}, &net.TCPConn{}, &net.TCPConn{}, &net.TCPConn{}
		pass := func(conn net.Conn, states ...http.ConnState) {
			for _, state := range states {
				server.ConnState(conn, state)
			}
		}
		pass(spare, http.StateNew)
		pass(unused, http.StateNew)
		time.Sleep(time.Hour)
		pass(hot, http.StateNew, http.StateActive, http.StateIdle)
		d.tell("{}")
		pass(hot, http.StateActive, http.StateClosed)
		time.Sleep(idlePatience - 1)
		wantClear(t, d, false, "before the client has turned to its spares")
		pass(spare, http.StateActive, http.StateClosed)
		time.Sleep(idlePatience - 1)
		wantClear(t, d, false, "after it has used one")
		pass(probe, http.StateNew, http.StateActive, http.StateIdle, http.StateClosed)
		time.Sleep(time.Nanosecond)
		wantClear(t, d, true, "once only a probe has come")
	})
}

func TestClientsAreAskedToLeave(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP/1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			d, server := newDrain(), httptest.NewUnstartedServer(http.NotFoundHandler())
			var opened atomic.Int32
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateNew {
					opened.Add(1)
				}
			}
			d.Watch(server.Config)
			server.EnableHTTP2 = http2
			server.StartTLS()
			defer server.Close()
			get := func() {
				answer, err := server.Client().Head(server.URL)
				if err != nil {
					t.Fatal(err)
				}
				_ = answer.Body.Close()
			}
			get()
			get()
			d.tell("{}")
			wantClear(t, d, false, "with a pooled client")
			get()
			if opened.Load() != 1 {
				t.Errorf("%d connections were used, want the one kept until an answer could end it", opened.Load())
			}
			for range 500 {
				d.mu.Lock()
				open := len(d.idleSince)
				d.mu.Unlock()
				if open == 0 {
					return
				}
				time.Sleep(10 * time.Millisecond)
			}
			t.Error("the connection stayed open")
		})
	}
}

func TestTurnsAreSpreadBeforeTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const clients = 200
		d, turns := newDrain(), make(chan time.Time, clients)
		for range clients {
			go func() {
				_ = d.AwaitTurn(t.Context(), time.Hour)
				turns <- time.Now()
			}()
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := d.AwaitTurn(ctx, time.Second); !errors.Is(err, context.DeadlineExceeded) || len(turns) > 0 {
			t.Fatalf("before the notice: %v, and %d turns", err, len(turns))
		}
		told := time.Now()
		d.tell(`{"deadline": "` + told.Add(20*time.Second).Format(time.RFC3339) + `"}`)
		first, last := <-turns, told
		for range clients - 1 {
			last = <-turns
		}
		if first.Sub(told) > 2*time.Second || last.Sub(told) < 8*time.Second || last.Sub(told) > 10*time.Second {
			t.Errorf("turns came from %s to %s, want them over 10s", first.Sub(told), last.Sub(told))
		}
	})
}
