package drain

import (
	"strings"
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/agent/traffic"
	"github.com/drainstop/drainstop/internal/wire"
)

// aimedAt returns when the signal goes, for a search that begins at start.
func aimedAt(start time.Duration, silence func(now time.Duration) time.Duration) time.Duration {
	const tick = 4 * time.Millisecond
	var a aim
	for now := start; ; now += time.Millisecond {
		if a.found(traffic.Reading{Exposed: 1, Silence: silence(now).Truncate(tick)}, now) {
			return now
		}
	}
}

func TestAimFindsTheLull(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ period, burst time.Duration }{{100 * ms, 30 * ms}, {20 * ms, 0}, {400 * ms, 100 * ms}} {
		for start := time.Second; start < time.Second+c.period; start += ms {
			at := aimedAt(start, func(now time.Duration) time.Duration { return max(0, now%c.period-c.burst) }) % c.period
			if at <= c.burst || c.period-at < (c.period-c.burst)/3 {
				t.Fatalf("bursts of %s every %s: the signal went %s into a period", c.burst, c.period, at)
			}
		}
	}
}

func TestAimIsBounded(t *testing.T) {
	if at := aimedAt(time.Second, func(time.Duration) time.Duration { return 0 }); at != time.Second+longestAim/2 {
		t.Errorf("with no lull the signal went at %s", at)
	}
	if at := aimedAt(time.Second, func(now time.Duration) time.Duration { return now }); at != time.Second+longestAim {
		t.Errorf("with one long lull the signal went at %s", at)
	}
}

// The server closes its idle connections on the signal, so nothing is open at the release.
func TestASignalUnderASendingPoolIsNeverClean(t *testing.T) {
	for want, sendsUntil := range map[string]time.Duration{
		`verdict=presumed cause=idle`:           time.Hour,
		`a request may have met that: have the`: time.Hour,
		`verdict=clean`:                         second,
	} {
		signalled := false
		pool := func(now time.Duration, o *Observation) {
			signalled = signalled || o.App.Stopped
			o.App.Closing, o.Traffic.Reuses = signalled, int(min(now, sendsUntil)/tick)
			if !signalled {
				o.Traffic.Exposed, o.Traffic.Open = 1, 1
			}
		}
		s, _ := play(plan(func(p *Plan) { p.Stop = StopAuto }), until(2*second, wire.Pending), pool)
		if !strings.Contains(s.Report.Summary(), want) {
			t.Errorf("want %s, got %s", want, s.Report.Summary())
		}
	}
}
