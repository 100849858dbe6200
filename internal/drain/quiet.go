package drain

import (
	"math"
	"slices"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

// windows are the spans in which arrivals may be judged to have stopped, shortest first.
var windows = []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, shortestLook, 2 * time.Second, longestWindow}

const (
	// shortestLook is the least time in which thin traffic shows at all, and longestWindow is long
	// enough to tell it from health checks.
	shortestLook  = time.Second
	longestWindow = 4 * time.Second
	// checksPerSecond allows for the health checks and scrapes that the manifest doesn't
	// show: two balancers that check every 2 s, and some to spare. Traffic that is
	// thinner than this can't be seen, which is why routes have floors.
	checksPerSecond = 1.5
	// slack is how many arrivals more than that are still no evidence of traffic.
	slack = 2
)

// history is the running count of arrivals over the last two of the longest windows.
type history struct {
	samples []sample
	pooled  int
}

type sample struct {
	at time.Duration
	// total counts new connections and pooled requests, and connections the first alone.
	total, connections int
}

func (h history) add(now time.Duration, connections, pooled int) history {
	h.pooled += pooled
	for len(h.samples) > 1 && h.samples[1].at <= now-2*longestWindow {
		h.samples = h.samples[1:]
	}
	h.samples = append(slices.Clip(h.samples), sample{now, connections + h.pooled, connections})
	return h
}

// before returns the last sample at or before a time, or else the oldest.
func (h history) before(at time.Duration) sample {
	found := h.samples[0]
	for _, s := range h.samples {
		if s.at <= at {
			found = s
		}
	}
	return found
}

// quiet reports whether arrivals have stopped: a window holds no more than probes and checks explain.
//
// In a short window a few requests a second fit that too. So it must also hold nothing but
// probes, or far less than the time before it. After a witness only a straggler can come. Without
// one, a pause may be a stalled client, so the window is longer and the fall must be beyond doubt.
func (h history) quiet(probes []wire.Duration, witnessed bool) bool {
	oldest, latest := h.samples[0], h.samples[len(h.samples)-1]
	if span := latest.at - oldest.at; span >= shortestLook && latest.total-oldest.total <= probed(probes, span) {
		return true
	}
	return slices.ContainsFunc(windows, func(window time.Duration) bool {
		start := h.before(latest.at - window)
		span, count := latest.at-start.at, latest.total-start.total
		allowed := background(probes, span)
		if span < window || count > allowed || window < shortestLook && !witnessed {
			return false
		}
		// Arrivals are taken as a Poisson process; three deviations below its mean
		// happen about once in a thousand.
		expected := h.expected(probes, start, window)
		if window == longestWindow || expected-3*math.Sqrt(expected) > float64(allowed) {
			return true
		}
		return witnessed && window >= shortestLook && (count <= probed(probes, span) || float64(count) <= expected/2)
	})
}

// expected is how many arrivals a window would hold if the traffic before its start went on.
func (h history) expected(probes []wire.Duration, start sample, window time.Duration) float64 {
	earlier := h.before(start.at - longestWindow)
	span, count := start.at-earlier.at, start.total-earlier.total
	if count <= background(probes, span) {
		return 0
	}
	return float64(count) * window.Seconds() / span.Seconds()
}

// background is the most connections that aren't traffic in a span of time.
func background(probes []wire.Duration, span time.Duration) int {
	return probed(probes, span) + int(math.Ceil(checksPerSecond*span.Seconds()))
}

// probed is the most connections that the pod's own probes make in a span of time.
func probed(probes []wire.Duration, span time.Duration) (most int) {
	for _, period := range probes {
		most += int(span/max(period.Std(), time.Second)) + 1
	}
	return most
}

// busy reports that new connections have certainly arrived since a time. That is more than
// not being quiet, which may only mean that it is too soon to tell. Pooled requests are left
// out: what becomes of those is seen after the release.
func (h history) busy(probes []wire.Duration, since time.Duration) bool {
	latest := h.samples[len(h.samples)-1]
	start := h.before(max(since, latest.at-longestWindow))
	return latest.connections-start.connections > background(probes, latest.at-start.at)+slack
}

// resumed reports whether requests have come since the last reading that was quiet. That reading
// may only just have been so, and then a single probe is enough for the next one not to be.
func (h history) resumed(quietAt time.Duration) bool {
	return h.samples[len(h.samples)-1].total-h.before(quietAt).total > slack
}
