package drain

import (
	"strings"
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/agent/traffic"
	"github.com/drainstop/drainstop/internal/wire"
)

const (
	tick   = 50 * time.Millisecond
	second = time.Second
)

func plan(edit func(*Plan)) Plan {
	p := Plan{Config: wire.Config{Container: "app", Timeout: wire.Duration(60 * second), AppGrace: wire.Duration(30 * second), Probes: []wire.Duration{wire.Duration(second)}}}
	if edit != nil {
		edit(&p)
	}
	return p
}

func minWait(d time.Duration) func(*Plan) { return func(p *Plan) { p.MinWait = new(wire.Duration(d)) } }

// world is what the agent would see at each time.
type world func(now time.Duration, o *Observation)

func answer(routes ...wire.Route) Word {
	return Word{Answer: &wire.Answer{Deleting: true, Grace: wire.Duration(90 * second), Routes: routes}}
}

func clusterIP(state wire.RouteState) wire.Route {
	return wire.Route{Kind: wire.RouteClusterIP, Name: "service/web", State: state, Floor: wire.Duration(5 * second)}
}

// until has a route in a state up to a time, and confirmed from then.
func until(end time.Duration, state wire.RouteState) world {
	return func(now time.Duration, o *Observation) {
		if o.Controller = answer(clusterIP(wire.Confirmed)); now < end {
			o.Controller = answer(clusterIP(state))
		}
	}
}

func arrivals(perSecond float64, end time.Duration) world {
	return func(now time.Duration, o *Observation) {
		o.Traffic.Arrivals += int(perSecond * min(now, end).Seconds())
	}
}

func busy(end time.Duration) world {
	return func(now time.Duration, o *Observation) {
		if now < end {
			o.Traffic.Work.Busy, o.Traffic.Cohort.Busy = 1, 1
		}
	}
}

// looked is the earliest end of Detach for a pod with a port: its look begins with the first reading.
const looked = tick + shortestLook

// play runs a drain in a pod with a port, a probe every second and no controller, as
// changed by the worlds. It returns the last state, and when Stop turned true.
func play(p Plan, worlds ...world) (s State, stop time.Duration) {
	for now := tick; s.Phase != wire.Release; now += tick {
		o := Observation{Controller: Word{Silent: true}, Traffic: traffic.Reading{Reachable: true, Arrivals: int(now / second)}}
		o.App.Stopped = s.Stop
		for _, w := range worlds {
			w(now, &o)
		}
		if s = s.Next(p, o, now); s.Stop && stop == 0 {
			stop = now
		}
	}
	return s, stop
}

func TestDrains(t *testing.T) {
	const never = time.Hour
	notifying := func(p *Plan) { p.Notify, p.AllClear = &wire.Action{}, &wire.Action{} }
	pooled := func(now time.Duration, o *Observation) {
		o.Traffic.Work.Busy, o.Traffic.Reuses = 5, int(now/tick)
	}
	for _, c := range []struct {
		name    string
		plan    func(*Plan)
		worlds  []world
		detach  time.Duration
		release time.Duration
		summary string
	}{
		{"alone, the floor is 30 s", nil, nil, 30 * second, 30*second + tick, "clean cause=idle"},
		{"min-wait replaces the floor", minWait(2 * second), nil, 2 * second, 2*second + tick, "clean"},
		{"min-wait outlasts a witness", minWait(7 * second), []world{until(second, wire.Pending)}, 7 * second, 7*second + tick, "clean"},
		{"min-wait may pass half the timeout", minWait(50 * second), nil, 50 * second, 50*second + tick, "clean"},
		{"a witness ends the wait", nil, []world{until(2*second, wire.Pending)}, 2 * second, 2*second + tick, "clean"},
		{"pending passes the floor", nil, []world{until(9*second, wire.Pending)}, 9 * second, 9*second + tick, "clean"},
		{"unavailable ends at the floor", nil, []world{until(never, wire.Unavailable)}, 5 * second, 5*second + tick, "clean"},
		{"a state from a later release is unavailable", nil, []world{until(never, "novel")}, 5 * second, 5*second + tick, "clean"},
		{"pending for ever gets half", nil, []world{until(never, wire.Pending)}, 30 * second, 30*second + tick, "deadline cause=routed"},
		{"a replacement gets more", nil, []world{until(45*second, wire.Replacing)}, 45 * second, 45*second + tick, "clean"},
		{"a replacement that comes late still has its route confirmed", nil, []world{until(45*second, wire.Pending), func(now time.Duration, o *Observation) {
			if now < 40*second {
				o.Controller = answer(clusterIP(wire.Replacing))
			}
		}}, 45 * second, 45*second + tick, "clean"},
		{"one question that times out doesn't end that wait", nil, []world{until(45*second, wire.Replacing), func(now time.Duration, o *Observation) {
			o.Controller.At, o.Controller.Silent = min(now, 35*second), now > 38*second && now < 41*second
		}}, 45 * second, 45*second + tick, "clean"},
		{"traffic on an unending route is looked at, not waited for", nil, []world{until(never, wire.Unending), arrivals(20, never)}, second, second + tick, "deadline cause=routed"},
		{"an unending route with no traffic isn't settled", nil, []world{until(never, wire.Unending)}, looked, looked + tick, "presumed cause=routed"},
		{"pooled requests are no sign of a route", func(p *Plan) { p.Timeout, p.MinWait = wire.Duration(12*second), new(wire.Duration(0)) }, []world{pooled},
			6 * second, 7*second + tick, "deadline cause=handover"},
		{"a peers Service doesn't hide a late balancer", nil, []world{arrivals(100, 8*second), func(_ time.Duration, o *Observation) {
			o.Controller = answer(clusterIP(wire.Confirmed), wire.Route{Kind: wire.RouteHeadless, State: wire.Unending})
		}}, 9 * second, 9*second + tick, "presumed cause=routed"},
		{"open connections are only presumed idle", minWait(second), []world{func(_ time.Duration, o *Observation) { o.Traffic.Idle = 1 }}, looked, looked + tick, "presumed cause=idle"},
		{"no port, no Detach", nil, []world{func(_ time.Duration, o *Observation) { o.Traffic.Reachable = false }}, tick, 2 * tick, "unwatched"},
		{"the pod's own connections show nothing of its work", nil, []world{busy(second), func(_ time.Duration, o *Observation) {
			o.Traffic.Reachable, o.Traffic.Open = false, o.Traffic.Work.Busy
		}}, tick, second, "unwatched"},
		{"a late balancer is waited for", minWait(2 * second), []world{arrivals(100, 8*second)}, 9 * second, 9*second + tick, "clean"},
		{"thinner traffic needs a longer window", minWait(2 * second), []world{arrivals(5, 8*second)}, 10600 * time.Millisecond, 10600*time.Millisecond + tick, "clean"},
		{"a health check is told from traffic in one window", minWait(2 * second), []world{arrivals(1, never)}, tick + longestWindow, 2*tick + longestWindow, "clean"},
		{"a sleep lengthens Detach", func(p *Plan) { p.Hook = &wire.Hook{Sleep: wire.Duration(15 * second)} }, []world{until(second, wire.Pending)}, 15 * second, 15*second + tick, "clean"},
		{"a sleep doesn't shorten it", func(p *Plan) { p.Hook = &wire.Hook{Sleep: wire.Duration(second)} }, nil, 30 * second, 30*second + tick, "clean"},
		{"work is waited for", minWait(second), []world{busy(59 * second)}, looked, 59 * second, "clean"},
		{"but not past the timeout", minWait(second), []world{busy(never)}, looked, 60 * second, "deadline cause=timeout"},
		{"a failed reading is busy", minWait(second), []world{func(now time.Duration, o *Observation) {
			if now > looked {
				o.Traffic.Failure = "no"
			}
		}}, looked, 60 * second, "deadline"},
		{"a pool that keeps sending is handed over", nil, []world{until(second, wire.Pending), busy(4 * second), pooled}, looked, 5 * second, "deadline cause=handover"},
		{"the all-clear is waited for", notifying, []world{until(second, wire.Pending), func(now time.Duration, o *Observation) {
			o.App.Notified, o.App.AllClear = true, now >= 45*second
		}}, looked, 45 * second, "clean cause=all-clear"},
		{"an all-clear doesn't speak for a pool's spares", notifying, []world{until(second, wire.Pending), func(_ time.Duration, o *Observation) {
			o.App.Notified, o.App.AllClear, o.Traffic.Idle = true, true, 84
		}}, looked, looked + tick, "presumed cause=idle"},
		{"nor for a connection that was just answered", notifying, []world{until(second, wire.Pending), func(_ time.Duration, o *Observation) {
			o.App.Notified, o.App.AllClear, o.Traffic.Work.Recent = true, true, 1
		}}, looked, looked + tick, "presumed cause=idle"},
		{"clients that are turned away and come back hold the pod", notifying, []world{until(second, wire.Pending), func(now time.Duration, o *Observation) {
			o.App.Notified, o.App.AllClear, o.Traffic.Listening = true, now >= 1500*time.Millisecond, true
			arrivals(100, 3*second)(max(0, now-looked), o)
		}}, looked, looked + 3250*time.Millisecond, "clean cause=all-clear"},
		{"a failure shows", minWait(second), []world{func(_ time.Duration, o *Observation) { o.App.Failures = []string{"hook"} }}, looked, looked + tick, "failed"},
		{"a restart is let go", nil, []world{busy(never), func(_ time.Duration, o *Observation) { o.Controller = Word{Answer: &wire.Answer{}} }}, tick, tick, "skipped cause=restart"},
		{"a short grace period leaves the app a third", nil, []world{busy(never), func(_ time.Duration, o *Observation) {
			o.Controller = answer()
			o.Controller.Answer.Grace, o.Controller.Answer.Left = wire.Duration(9*second), wire.Duration(9*second)
		}}, looked, 6 * second, "deadline"},
		{"one too short for a look at arrivals is no Warning", nil, []world{func(_ time.Duration, o *Observation) {
			o.Controller = answer()
			o.Controller.Answer.Grace, o.Controller.Answer.Left = wire.Duration(2*second), wire.Duration(2*second)
		}}, 700 * time.Millisecond, 750 * time.Millisecond, "clean"},
		{"a silent controller's pending route gets its floor", nil, []world{until(never, wire.Pending), func(now time.Duration, o *Observation) {
			o.Controller.Silent = now > second
		}}, 30 * second, 30*second + tick, "clean"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, _ := play(plan(c.plan), c.worlds...)
			r := s.Report
			if r.Detach.Std() != c.detach || (r.Detach+r.Finish).Std() != c.release || !strings.Contains(r.Summary(), "verdict="+c.summary) {
				t.Errorf("want %s, detached at %s and released at %s; got %s", c.summary, c.detach, c.release, r.Summary())
			}
		})
	}
}

func TestSignalWaitsForItsInstant(t *testing.T) {
	p := plan(minWait(second))
	p.Stop = StopAuto
	exposed := func(end time.Duration) world {
		return func(now time.Duration, o *Observation) {
			if now < end {
				o.Traffic.Exposed, o.Traffic.Silence = 1, second
			}
		}
	}
	if _, stop := play(p, exposed(second+6*tick)); stop != second+6*tick {
		t.Errorf("signalled at %s, want the first instant with no exposed connection", stop)
	}
	if _, stop := play(p, exposed(time.Hour)); stop != looked+tick+longestAim {
		t.Errorf("signalled at %s, want it to give up after %s", stop, longestAim)
	}
}
