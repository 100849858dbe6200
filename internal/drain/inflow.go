package drain

import (
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

// inflow is what is known of the traffic that still comes to the pod.
type inflow struct {
	history history
	// reuses is Traffic.Reuses at the last reading, and reusedAt is when it last grew.
	reuses   int
	reusedAt time.Duration
	// retired and retiredAt are the same for Traffic.Retired.
	retired   int
	retiredAt time.Duration
	// dueAt is when the rest of the pool should have followed that connection.
	dueAt time.Duration
	// quiet is whether arrivals have stopped, and quietAt is the last time that they had.
	quiet   bool
	quietAt time.Duration
	// watched is whether the pod has had a port, or a connection from outside, at any reading.
	watched bool

	// The rest is as of the last reading at which the app listened. A connection that comes
	// after that is refused, and can't be seen.
	route              wait
	unending, arriving bool
	// fronted is whether requests were still coming, and a front may have been their sender.
	fronted bool
}

func (m moment) observeInflow() {
	in, t := &m.inflow, m.Traffic
	pooled := 0
	if m.pooledRequestsCount() {
		pooled = t.Reuses - in.reuses
	}
	if t.Reuses > in.reuses {
		in.reuses, in.reusedAt = t.Reuses, m.now
	}
	if t.Retired > in.retired {
		in.retired, in.retiredAt = t.Retired, m.now
	}
	// A spare takes the retired connection's place only later, so the estimate stays open for a while.
	if t.ByCount && t.Slowest > 0 && m.now < in.retiredAt+shrinkPatience {
		in.dueAt = m.now + t.Slowest
	}
	in.history = in.history.add(m.now, t.Arrivals, pooled)

	in.quiet = in.history.quiet(m.plan.Probes, allIn(m.routes, wire.Confirmed))
	if in.quiet {
		in.quietAt = m.now
	}
	in.watched = in.watched || t.Reachable || t.Failure != "" || t.Fronting || t.Foreign > 0

	if t.Reachable && (t.Listening || !m.Stop) {
		in.route = m.firstShut(routeGates)
		in.unending = anyIn(m.routes, wire.Unending)
		if m.pooledRequestsCount() {
			in.fronted = in.reuses > 0 && in.history.resumed(in.quietAt)
		}
		// On a route that never stops, a moment of quiet is only a gap in thin traffic.
		since := in.quietAt
		if m.endless() {
			since = 0
		}
		// The allowance grows in steps, and traffic that has once exceeded it goes on until it is quiet.
		goesOn := in.arriving && !in.quiet
		in.arriving = goesOn || in.history.busy(m.plan.Probes, since) && (!in.quiet || m.now < longestWindow)
	}
}
