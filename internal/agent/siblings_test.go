//go:build linux

package agent

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/drain"
	"github.com/drainstop/drainstop/internal/wire"
)

// joinPod starts the agent of one container in a pod of web, php and a proxy that stops last.
func joinPod(t *testing.T, container string) (*siblings, error) {
	config := wire.Config{Container: container, Apps: []string{"web", "php"}, Last: []string{"proxy"}}
	s, err := join(config, fmt.Sprintf("@drainstop-test/%d/%s/", os.Getpid(), t.Name()), func() {})
	if err == nil {
		t.Cleanup(func() { _ = s.listener.Close() })
	}
	return s, err
}

func mustJoin(t *testing.T, container string) *siblings {
	t.Helper()
	s, err := joinPod(t, container)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// wantBarriers has s publish its state, and checks who it then waits for.
func wantBarriers(t *testing.T, s *siblings, state drain.State, want drain.Siblings) {
	t.Helper()
	// An exchange may time out on a busy machine, as in a pod, where the next reading makes up for it.
	var got drain.Siblings
	for range 20 {
		s.publish(state)
		if got = s.observe(0, nil); got == want {
			return
		}
		time.Sleep(pollPause)
	}
	t.Fatalf("%s waits for %+v, want %+v", s.config.Container, got, want)
}

func allOn(container string) drain.Siblings {
	return drain.Siblings{Detaching: container, Working: container, Running: container}
}

func TestContainersPassTheBarriersTogether(t *testing.T) {
	web, php, proxy := mustJoin(t, "web"), mustJoin(t, "php"), mustJoin(t, "proxy")
	detached, ready := drain.State{Detached: true}, drain.State{Detached: true, Ready: true}
	released := drain.State{Phase: wire.Release, Report: wire.Report{Verdict: wire.Failed}}

	wantBarriers(t, php, ready, allOn("web"))
	wantBarriers(t, web, detached, drain.Siblings{Working: "php", Running: "php"})
	wantBarriers(t, php, ready, drain.Siblings{Working: "web", Running: "web"})
	// The leader stays for the other's last word.
	wantBarriers(t, web, ready, drain.Siblings{Working: "php", Running: "php"})
	wantBarriers(t, php, released, drain.Siblings{Running: "web"})
	wantBarriers(t, web, released, drain.Siblings{Running: "php"})

	_ = web.listener.Close()
	wantBarriers(t, proxy, drain.State{}, drain.Siblings{Running: "php"})
	_ = php.listener.Close()
	wantBarriers(t, proxy, drain.State{}, drain.Siblings{})
	if reports := web.reports(); web.leader() != "web" || php.leader() != "web" || len(reports) != 1 || reports[0].Verdict != wire.Failed {
		t.Errorf("the leaders are %s and %s, and web has %+v", web.leader(), php.leader(), reports)
	}
}

func TestVerdictPassesOnWhenTheLeaderExits(t *testing.T) {
	web, php := mustJoin(t, "web"), mustJoin(t, "php")
	wantBarriers(t, web, drain.State{Detached: true}, allOn("php"))
	wantBarriers(t, php, drain.State{}, drain.Siblings{Working: "web", Running: "web"})
	_ = web.listener.Close()
	wantBarriers(t, php, drain.State{}, drain.Siblings{})
	if php.leader() != "php" || len(php.reports()) > 0 {
		t.Errorf("the leader is %s, with %+v", php.leader(), php.reports())
	}
}

func TestBeaconKeepsTheLastContainerWaiting(t *testing.T) {
	proxy := mustJoin(t, "proxy")
	for _, name := range proxy.config.Apps {
		listener, err := net.Listen("unix", proxy.prefix+name)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		go beacon(listener, status{Container: name, Released: true})
	}
	wantBarriers(t, proxy, drain.State{}, drain.Siblings{Running: "web"})
}

func TestContainerThatNeverJoins(t *testing.T) {
	web := mustJoin(t, "web")
	web.publish(drain.State{})
	deleting := &wire.Answer{Deleting: true}
	for _, c := range []struct {
		now    time.Duration
		answer *wire.Answer
		want   drain.Siblings
	}{
		{joinWindow - 1, nil, allOn("php")},
		{joinWindow, nil, drain.Siblings{}},
		{lateJoinWindow - 1, deleting, allOn("php")},
		{lateJoinWindow, deleting, drain.Siblings{}},
		{0, &wire.Answer{Deleting: true, Exited: []string{"php"}}, drain.Siblings{}},
	} {
		if got := web.observe(c.now, c.answer); got != c.want {
			t.Errorf("after %s with %+v: got %+v, want %+v", c.now, c.answer, got, c.want)
		}
	}
}

func TestSocketGoesWithItsAgent(t *testing.T) {
	first := mustJoin(t, "web")
	if _, err := joinPod(t, "web"); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a second run got %v", err)
	}
	_ = first.listener.Close()
	mustJoin(t, "web")
}
