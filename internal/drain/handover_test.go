package drain

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

// shrinking is a busy pool that loses a connection in each period, until it has only those that stay.
func shrinking(size, stay int, period time.Duration) world {
	return func(now time.Duration, o *Observation) {
		t := &o.Traffic
		t.Retired = min(size-stay, int(now/period))
		t.Pooled = size - t.Retired
		t.Work.Busy, t.Owed, t.Reuses = t.Pooled, t.Pooled, int(now/tick)
	}
}

// withSlowest gives a pool a connection that needs some time more to retire.
func withSlowest(pool world, needs time.Duration) world {
	return func(now time.Duration, o *Observation) {
		pool(now, o)
		o.Traffic.Slowest, o.Traffic.ByCount = max(0, needs-now), true
	}
}

// spares is a pool that loses all but two connections after 2 s. Those are due at one time, and leave at another.
func spares(due, leave time.Duration) world {
	return withSlowest(func(now time.Duration, o *Observation) {
		if shrinking(8, 2, 2*second/6)(now, o); now >= leave {
			shrinking(8, 0, tick)(now, o)
		}
	}, due)
}

// gaps is a client on one connection, whose requests take the first part of each second.
func gaps(length time.Duration) world {
	return func(now time.Duration, o *Observation) {
		t := &o.Traffic
		t.Pooled, t.Reuses, t.Work.Recent = 1, int(now/tick), 1
		if now%second < length {
			t.Work.Busy, t.Work.Recent, t.Owed = 1, 0, 1
		}
	}
}

func TestHandover(t *testing.T) {
	for name, c := range map[string]struct {
		pool    world
		release time.Duration
		summary string
	}{
		"a pool that shrinks is waited out":            {shrinking(10, 0, 2*second), 20 * second, "clean cause=idle"},
		"one that doesn't is handed over":              {shrinking(10, 10, second), shrinkPatience + longestSearch, "cause=handover"},
		"so is one that stops shrinking":               {shrinking(10, 4, second), 6*second + shrinkPatience + longestSearch, "cause=handover"},
		"and one that would take too long":             {shrinking(100, 0, second), shrinkPatience + longestSearch, "cause=handover"},
		"or has a connection that would":               {withSlowest(shrinking(10, 1, second), 200*second), shrinkPatience + longestSearch, "cause=handover"},
		"a slow connection that is on course is kept":  {withSlowest(shrinking(10, 0, 2*second), 20*second), 20 * second, "clean cause=idle"},
		"spares get the time that they need":           {spares(8*second, 9*second), 9 * second, "clean cause=idle"},
		"but not much more":                            {spares(8*second, time.Hour), 8*second + shrinkPatience + longestSearch, "cause=handover"},
		"the release comes as a request ends":          {gaps(800 * time.Millisecond), shrinkPatience + 800*time.Millisecond, "cause=handover"},
		"requests too quick to see don't hold the pod": {gaps(0), shrinkPatience + longestSearch/2, "cause=handover"},
	} {
		s, _ := play(plan(nil), until(second, wire.Pending), c.pool)
		if r := s.Report; (r.Detach+r.Finish).Std() != c.release || !strings.Contains(r.Summary(), c.summary) {
			t.Errorf("%s: want %s at %s, got %s", name, c.summary, c.release, r.Summary())
		}
	}
}

func TestHandoverComesBeforeAShortTimeout(t *testing.T) {
	s, _ := play(plan(func(p *Plan) { p.Timeout = wire.Duration(4 * second) }), until(second, wire.Pending), shrinking(10, 10, second))
	if s.Report.Cause != wire.CauseHandover {
		t.Error(s.Report.Summary())
	}
}

func TestCheckPorts(t *testing.T) {
	p := plan(func(p *Plan) { p.PortNames = map[uint16]string{80: "http", 9090: "http-metrics", 8081: "health"} })
	if got := p.CheckPorts([]uint16{80, 8081, 9090}); !slices.Equal(got, []uint16{8081, 9090}) {
		t.Errorf("got %v", got)
	}
	if got := p.CheckPorts([]uint16{9090}); len(got) > 0 {
		t.Errorf("a pod's only port was taken for checks: %v", got)
	}
	p.Ports = []uint16{80, 9090}
	if got := p.CheckPorts([]uint16{80, 9090}); len(got) > 0 {
		t.Errorf("a port that the user listed was taken for checks: %v", got)
	}
}

func TestCarriesMessages(t *testing.T) {
	for _, c := range []struct {
		port         uint16
		name, server string
		want         bool
	}{
		{1883, "", "", true}, {9000, "tcp-mqtt", "", true}, {9000, "broker", "mosquitto", true},
		{5432, "postgres", "", false}, {8222, "http", "nats-server", false}, {1883, "uploads", "", false},
	} {
		if CarriesMessages(c.port, c.name, c.server) != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}
