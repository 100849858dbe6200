package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/drainstop/drainstop/internal/haproxy"
	"github.com/drainstop/drainstop/internal/wire"
)

// A pod's proxy drains before the containers behind it, and stays for as long as it carries
// anything:
//
//	the proxy    routes have settled ──▶ the pool is quiet ──▶ Closed ───▶ Done ─────▶ Release
//	             it turns clients away   its soft stop         no new      no request  no tunnel
//	                                                           request        │
//	                                                              ▼           ▼
//	an app       Detach ──────────────────────────────────────▶ Finish ──▶ Release
//
// An app that is told anything may stop listening, so it is told only once the proxy can take no
// new request. The proxy can't see into a tunnel, so the app's agent judges those by their
// sockets, as it would with no proxy, and the app can close them on its stop signal.

const (
	// poolQuiet is how long a pool must go unused before its spare connections are closed.
	poolQuiet = 1500 * time.Millisecond
	// goAway is the time that HTTP/2 clients get to act on GOAWAY, since their last request.
	goAway = 250 * time.Millisecond
)

// Carried is what the proxy's own agent reads from HAProxy.
type Carried struct {
	haproxy.Load
	// Remains is read only after the soft stop.
	haproxy.Remains
	// Unsent counts the clients that have yet to receive what HAProxy has written to them.
	Unsent int
	// Attached is whether the app still has its end of any connection from HAProxy.
	Attached bool
	// Unserved is whether no app listens on any of its ports. It is read only in a stock mode.
	Unserved bool
}

// spare is the least number of clients' connections that carry nothing.
func (c Carried) spare() int { return max(0, c.Clients-c.HTTP1-c.HTTP2-c.Tunnels) }

// pool is what the proxy's agent remembers of its clients.
type pool struct {
	last haproxy.Load
	// usedAt is the last time that closing spare connections could have met a request, and
	// streamedAt is when an HTTP/2 request last began.
	usedAt, streamedAt time.Duration
	// listenedAt is the last time that HAProxy had yet to act on its soft stop. busyAt is the
	// same, or the last time since that a request was in flight.
	listenedAt, busyAt time.Duration
	// broken counts the requests that broke once an app had been let go, or had ended.
	broken int
	// released is whether an app was let go with requests in flight.
	released bool
}

// IsProxy reports whether this container is the pod's proxy.
func (p Plan) IsProxy() bool { return p.Proxy != nil && p.Container == wire.ProxyContainer }

// Requests counts what holds the containers behind the proxy.
func (p Plan) Requests(l haproxy.Load) int {
	if p.WaitFor == wire.WaitForConnections {
		return l.HTTP1 + l.HTTP2 + l.Tunnels
	}
	return l.HTTP1 + l.HTTP2
}

// The gates of a container behind the proxy.
var (
	proxyCloses = gate{wire.GateSessions, func(m moment) (string, bool) {
		return "the pod's proxy to turn its clients away", m.Proxy != nil && !m.Proxy.Gone && !m.Proxy.Closed && !m.Proxy.Done
	}}
	proxyFinishes = gate{wire.GateSessions, func(m moment) (string, bool) {
		return "requests in the pod's proxy", m.Proxy != nil && !m.Proxy.Gone && !m.Proxy.Done
	}}
)

// The gates of the proxy itself.
var (
	beforeSoftStop = []gate{sockets, lateRoute, {wire.GateInstant, func(m moment) (string, bool) {
		spare := m.Carried.Clients > m.Carried.HTTP1+m.Carried.Tunnels
		return "pooled clients to go quiet", m.awaitsStreams() || spare && m.now < m.pool.usedAt+poolQuiet
	}}}
	// On a busy node HAProxy can be slow to act on its signal, so these go by what it has done.
	clientsLeave = []gate{
		{wire.GateServer, func(m moment) (string, bool) {
			return "HAProxy to stop listening", m.Carried.Clients > 0 && m.Carried.Listening
		}},
		{wire.GateServer, func(m moment) (string, bool) {
			return "clients that have yet to send their first request", m.Carried.Unread > 0
		}},
		{wire.GateServer, func(m moment) (string, bool) {
			return "clients to act on GOAWAY", m.Carried.Clients > 0 && m.now < max(m.pool.listenedAt, m.pool.streamedAt)+goAway
		}},
	}
	// The soft stop may miss a connection that is busy. One whose answer had no "Connection: close"
	// then stays, and is a spare one too. If it is still there after this, it is presumed idle.
	lateSpares = gate{wire.GateServer, func(m moment) (string, bool) {
		return "the last pooled clients to go quiet", m.Carried.spare() > 0 && m.now < m.pool.busyAt+poolQuiet
	}}
	// The app's agent would take an idle connection from the proxy for a client's.
	backendsClose = gate{wire.GateServer, func(m moment) (string, bool) {
		return "its idle connections to the app to close", m.Carried.Pooled > 0
	}}
	beforeExit = []gate{
		{wire.GateWork, func(m moment) (string, bool) {
			return "the app to close its WebSockets and other tunnels", m.Carried.Tunnels > 0 && m.Carried.Attached
		}},
		{wire.GateWork, func(m moment) (string, bool) { return "clients to receive their answers", m.Carried.Unsent > 0 }},
	}
)

// awaitsStreams reports whether the soft stop is put off for HTTP/1 requests in flight.
//
// An answer that began before clients were turned away has no "Connection: close". After the
// soft stop its connection may close as it ends, which is just when the client may reuse it. But
// HTTP/2 clients leave only on the soft stop, and an app may end its streams only when told.
func (m moment) awaitsStreams() bool {
	http2 := m.Carried.HTTP2 > 0 || m.pool.streamedAt > 0 && m.now < m.pool.streamedAt+poolQuiet
	return m.Carried.HTTP1 > 0 && !m.plan.Proxy.Told && !http2 && m.inflow.quiet
}

func (m moment) observePool() {
	p, load := &m.pool, m.Carried.Load
	if m.Traffic.Failure != "" {
		return
	}
	if load.Streams > p.last.Streams && m.TurnsAway {
		p.streamedAt = m.now
	}
	if !m.TurnsAway || load.Reuses > p.last.Reuses || m.awaitsStreams() {
		p.usedAt = m.now
	}
	if !m.Stop || m.Carried.Listening {
		p.listenedAt = m.now
	}
	if p.listenedAt == m.now || load.HTTP1+load.HTTP2 > 0 {
		p.busyAt = m.now
	}
	if m.Phase == wire.Finish && slices.ContainsFunc(m.Siblings, func(s Sibling) bool { return s.Over || s.Gone }) {
		p.broken += max(0, load.Broken-p.last.Broken)
		p.released = p.released || m.plan.Requests(p.last) > 0 && slices.ContainsFunc(m.Siblings, func(s Sibling) bool { return s.Over })
	}
	p.last = load
}

// stepProxy takes the place of both phases' steps.
func (m moment) stepProxy() {
	m.observePool()
	if m.Phase == wire.Detach {
		m.detach()
		// While a route still sends, a client that is turned away may only come back.
		m.TurnsAway = m.TurnsAway || m.marks.settled > 0 || m.Progress.Detached
		return
	}

	// The apps need part of the time too.
	overdue := m.now >= m.marks.finish+max(m.Budget.apps-m.marks.finish, m.Budget.apps/2)/2
	if !m.Stop {
		m.wait = m.firstShut(beforeSoftStop)
		if m.wait.none() || overdue {
			m.Stop, m.marks.stop, m.wait = true, m.now, wait{wire.GateServer, "HAProxy to stop listening"}
		}
		return
	}
	leaving := m.firstShut(clientsLeave)
	m.Progress.Closed = m.Progress.Closed || leaving.none() || overdue
	m.wait = cmp.Or(leaving, m.firstShut(workGates, []gate{lateSpares, backendsClose}))
	m.Progress.Done = m.wait.none()
	m.wait = cmp.Or(m.wait, m.firstShut(beforeExit))
	if m.wait.none() {
		m.Phase = wire.Release
	}
}

// addProxyEvidence puts in what HAProxy has counted. A stream that has paused looks idle to an
// app's agent, so only this shows that one was cut.
func (m moment) addProxyEvidence(e *wire.Evidence) {
	e.Proxy, e.Aftermath = true, &wire.Aftermath{Busy: m.Traffic.Owed + m.Carried.Unsent, Dropped: m.pool.broken}
	if m.Phase == wire.Release {
		e.Outstanding = m.wait.gate
	}
	if m.pool.released && m.pool.broken > 0 {
		e.Outstanding = wire.GateWork
	}
}
