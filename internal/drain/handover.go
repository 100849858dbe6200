package drain

import (
	"cmp"
	"time"

	"github.com/drainstop/drainstop/internal/agent/traffic"
	"github.com/drainstop/drainstop/internal/wire"
)

// A client that keeps its connections goes on sending to a pod that has left its Service. If
// nothing turns it away, the agent has to hand its requests over to the app's own handling of
// the stop signal. Two things can spare the app that, so they are tried first: the pool may
// shrink to nothing by itself, and there may be an instant with no request in flight.
const (
	// keepsComing is how many requests on old connections show that a client won't leave
	// by itself, if the last was within stillComing.
	keepsComing = 3
	stillComing = 2 * time.Second
	// reaction is the time that an app gets to start turning clients away.
	reaction = time.Second
	// shrinkPatience is how late a pool's next connection may be to close, while it counts as shrinking.
	shrinkPatience = 3 * time.Second
	// longestSearch bounds the search for an instant with nothing in flight.
	longestSearch = 2 * time.Second
)

// awaitWork waits for the work in flight for as long as waiting can gain anything.
func (m moment) awaitWork() wait {
	work := m.firstShut(workGates)
	if !m.handed && !work.none() {
		m.considerHandover()
	}
	m.Reacted = m.now >= m.marks.told+reaction
	if m.handed {
		return m.firstShut([]gate{proxyFinishes})
	}
	return work
}

// considerHandover gives up on the clients once what was in flight when Finish began is done,
// if new requests keep coming, which only the app can refuse.
func (m moment) considerHandover() {
	t := m.Traffic
	if t.Failure != "" || m.App.Closing || inFlight(t.Cohort, m.App) > 0 || m.awaitsFront() || m.appWasTold() && !m.Reacted {
		return
	}
	// What follows the handover needs part of the time too.
	limit := (m.marks.finish + m.Budget.Deadline) / 2
	switch {
	case m.connectionsKeepComing():
		m.handed = true
	case !m.poolKeepsSending():
	case m.now >= limit:
		m.handed = true
	case m.poolShrinks(limit):
		m.lull = lull{}
	default:
		m.handed = m.lull.found(t, m.now)
	}
}

func (m moment) appWasTold() bool { return m.plan.Notify != nil || m.Stop }

func (m moment) connectionsKeepComing() bool {
	unstoppable := m.cutShort || m.waived || anyIn(m.routes, wire.Unending)
	return unstoppable && m.now >= m.marks.told+reaction && !m.inflow.quiet
}

func (m moment) poolKeepsSending() bool {
	requests := m.Traffic.Reuses - m.reusesAtFinish
	if m.appWasTold() {
		// An app that answers "Connection: close" gets one more request on each connection,
		// so only those after that count, once the app has had time to react.
		requests = m.Traffic.Repeats
	}
	return m.plan.WaitFor != wire.WaitForConnections && requests >= keepsComing && m.now-m.inflow.reusedAt < stillComing
}

// poolShrinks reports whether the connections in use may all be gone by a time.
//
// Tomcat closes a connection after 100 requests, and some clients after an age. Its successor
// goes to another pod. Every pool gets shrinkPatience from the delete to show that it does so.
// After that both the pool as a whole and its slowest connection must be on course.
func (m moment) poolShrinks(by time.Duration) bool {
	t := m.Traffic
	if m.now >= max(m.inflow.retiredAt, m.inflow.dueAt)+shrinkPatience {
		return false
	}
	whole := m.now * time.Duration(t.Pooled) / time.Duration(max(1, t.Retired))
	return m.now < shrinkPatience || m.now+max(whole, t.Slowest) <= by
}

// lull is the search for an instant with no request in flight.
//
// The stop signal follows the release by some tens of milliseconds. So the best instant is just
// as a request ends, with all of the gap before the next one still to come. Requests may be too
// quick to be seen at all, so after half of the search any such instant will do.
type lull struct {
	began      time.Duration
	sawRequest bool
}

// found takes in a reading, and reports whether now is the instant, or the search is over.
func (l *lull) found(t traffic.Reading, now time.Duration) bool {
	l.began = cmp.Or(l.began, now)
	waited, empty := now-l.began, t.Owed+t.Foreign == 0
	l.sawRequest = l.sawRequest || !empty
	return empty && (l.sawRequest || waited >= longestSearch/2) || waited >= longestSearch
}
