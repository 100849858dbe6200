package traffic

import (
	"maps"
	"slices"
	"time"

	"github.com/drainstop/drainstop/internal/agent/sockets"
	"github.com/drainstop/drainstop/internal/wire"
)

// hot is how lately an idle connection must have been used for its client to be likely
// to use it again.
const hot = 2 * time.Second

// Tracker follows a pod's connections from one reading to the next.
type Tracker struct {
	// Guard is the local port of the agent's own connection to the app, if it has one.
	Guard uint16
	// Multiplexed is set for HTTP/2. There the answers to several requests look like the
	// chunks of one stream, so a pause is no evidence that more is owed.
	Multiplexed bool
	// Detached is set when nothing is routed to the pod any more. A connection that comes from
	// outside after the first reading is then a probe's or a scraper's, and doesn't count.
	Detached bool

	table   sockets.Table
	ports   Ports
	waitFor wire.WaitFor

	known       map[uint16]port
	connections map[uint64]connection
	// aside holds the connections that aren't arrivals, with the last reading that had
	// each: local ones, and those to ports that aren't watched.
	aside   map[uint64]uint32
	reading uint32
	// readAt is the time of the last reading, and step how long after the one before it came.
	readAt, step time.Duration
	rotation     rotation

	// counters and listeners are those of the last whole reading.
	counters  sockets.Counters
	listeners []sockets.Socket

	first      sockets.Counters
	setAside   int
	datagrams  int
	datagramAt time.Duration
	// totals carries the fields of a Reading that only grow.
	totals Reading
	// fates is nil until FollowFates.
	fates *fates
}

// NewTracker returns a tracker that has read nothing yet.
func NewTracker(table sockets.Table, ports Ports, waitFor wire.WaitFor) *Tracker {
	t := &Tracker{
		table: table, ports: ports, waitFor: waitFor,
		known: map[uint16]port{}, connections: map[uint64]connection{}, aside: map[uint64]uint32{},
	}
	for _, number := range ports.Declared {
		t.known[number] = port{watched: ports.watches(number), own: true}
	}
	return t
}

// Mark makes what was in flight at the last reading the cohort.
func (t *Tracker) Mark() {
	for id, c := range t.connections {
		c.cohort = c.activity > idle
		t.connections[id] = c
	}
	t.Recount()
}

// Recount starts Repeats again from zero.
func (t *Tracker) Recount() {
	for id, c := range t.connections {
		c.requests = 0
		t.connections[id] = c
	}
	t.totals.Repeats = 0
}

// Serves reports whether a port is watched and this container's own.
func (t *Tracker) Serves(number uint16) bool {
	return t.known[number] == port{watched: true, own: true}
}

// Read takes a reading. now is the time since the drain began.
func (t *Tracker) Read(now time.Duration) Reading {
	// The counters come first, so that whatever they count is already in the table.
	counters, err := t.table.Counters()
	if err != nil {
		return t.failed(err)
	}
	listeners, err := t.table.Listeners()
	if err != nil {
		return t.failed(err)
	}
	t.counters, t.listeners = counters, listeners
	return t.read(now, t.table.Connections)
}

// Glance is a quick reading of the connections that were open at the last Read. It shows no
// change of listener, and may miss a new connection.
func (t *Tracker) Glance(now time.Duration) Reading { return t.read(now, t.table.Revisit) }

func (t *Tracker) failed(err error) Reading {
	r := t.totals
	r.Failure = err.Error()
	return r
}

func (t *Tracker) read(now time.Duration, connections func(visit func(*sockets.Socket)) error) Reading {
	if t.reading++; t.reading == 1 {
		t.first = t.counters
	}
	t.step, t.readAt = now-t.readAt, now
	r := t.totals
	t.readListeners(&r, now)

	if t.fates != nil {
		t.fates.begin(t.table)
	}
	var interactive map[uint32]bool
	isInteractive := func(inode uint32) bool {
		if interactive == nil {
			interactive = map[uint32]bool{}
			_ = t.table.Interactive(func(inode uint32) { interactive[inode] = true }) // without it, a tie stays busy
		}
		return interactive[inode]
	}
	var lesser []wire.Peer
	err := connections(func(s *sockets.Socket) {
		a := t.readConnection(&r, s, now, isInteractive)
		if t.fates != nil {
			t.fates.see(s, a, t.Serves(s.Local.Port()))
		}
		if peers := &r.Peers; a != finished {
			if a <= recent {
				peers = &lesser
			}
			if len(*peers) < wire.MaxPeers {
				*peers = append(*peers, wire.Peer{Address: s.Remote.String(), Port: s.Local.Port(), State: activityNames[a]})
			}
		}
	})
	if err != nil {
		return t.failed(err)
	}
	if t.fates != nil {
		t.fates.settle(t.table)
		r.Dropped = t.fates.dropped
	}
	if len(r.Peers) == 0 {
		r.Peers = lesser
	}
	t.forgetClosed(&r)
	r.ByCount = t.rotation.byCount()
	maps.DeleteFunc(t.aside, func(_ uint64, reading uint32) bool { return reading != t.reading })

	r.Arrivals = max(r.Arrivals, int(t.counters.Accepted-t.first.Accepted)-t.setAside+t.datagrams)
	t.totals = Reading{Arrivals: r.Arrivals, Reuses: r.Reuses, Repeats: r.Repeats, Retired: r.Retired, Fronting: r.Fronting}
	return r
}

func (t *Tracker) forgetClosed(r *Reading) {
	for id, c := range t.connections {
		if c.reading == t.reading {
			continue
		}
		if c.pooled() {
			t.rotation.retire(r, c)
		}
		delete(t.connections, id)
	}
}

func (t *Tracker) readListeners(r *Reading, now time.Duration) {
	var inward, proxied bool
	for _, s := range t.listeners {
		if s.UDP {
			continue
		}
		number := s.Local.Port()
		p, seen := t.known[number]
		if !seen {
			p = port{watched: t.ports.watches(number), own: t.ports.Owns(s.Inode)}
			t.known[number] = p
		}
		loopback := s.Local.Addr().IsLoopback()
		r.Reachable = r.Reachable || p.watched && !loopback
		r.Listening = r.Listening || p.watched && p.own
		inward, proxied = inward || p.watched && loopback, proxied || !p.watched && !loopback
	}
	// A mesh's proxy listens on ports that aren't watched, for an app on loopback.
	r.Reachable = r.Reachable || inward && proxied

	servers := slices.DeleteFunc(slices.Clone(t.listeners), func(s sockets.Socket) bool { return !s.UDP || !t.ports.servesUDP(&s) })
	if len(servers) == 0 {
		return
	}
	// UDP shows no requests, so a datagram is work for as long as an answer may take.
	r.Reachable = true
	if total := int(t.counters.Datagrams - t.first.Datagrams); total > t.datagrams || t.reading == 1 {
		t.datagrams, t.datagramAt = total, now
		r.Reuses, r.Repeats = r.Reuses+1, r.Repeats+1
	}
	for _, s := range servers {
		if s.Unread > 0 || now-t.datagramAt < hot {
			r.Work.Busy, r.Datagrams = r.Work.Busy+1, true
			r.Peers = append(r.Peers, wire.Peer{Address: "UDP", Port: s.Local.Port(), State: "receiving datagrams"})
			return
		}
	}
}

// readConnection adds one socket to the reading. It returns finished for one that doesn't count.
func (t *Tracker) readConnection(r *Reading, s *sockets.Socket, now time.Duration, interactive func(uint32) bool) activity {
	p, inbound := t.known[s.Local.Port()]
	local := isLocal(s)
	if _, toListener := t.known[s.Remote.Port()]; !inbound && local && toListener {
		t.putAside(sockets.Hash(s.Local, s.Remote.Port()))
	} else if inbound && (local || !p.watched) && s.State != sockets.SynReceived {
		t.putAside(sockets.Hash(s.Remote, s.Local.Port()))
	}
	// A local connection to another container is that container's agent's to judge.
	if !p.watched || local && (!p.own || s.Remote.Port() == t.Guard) || s.State == sockets.TimeWait {
		return finished
	}

	c, known := t.connections[s.ID]
	if t.Detached && !known && !local && t.reading > 1 {
		return finished
	}
	before := c
	c.messages = slices.Contains(t.ports.Messages, s.Local.Port())
	byConnection := t.waitFor == wire.WaitForConnections && !local && !slices.Contains(t.ports.Checks, s.Local.Port())
	if c.advance(s.Flow, now, known) {
		r.Reuses++
		if c.requests = min(2, c.requests+1); c.requests == 2 {
			r.Repeats++
		}
		c.cohort = c.cohort && byConnection
	}
	// An answer that had looked complete goes on. Before the release that is reason to wait. After
	// it, one more part may well be the last, so only a further one is evidence of a stream.
	if t.fates != nil && before.activity == idle && before.pause == 0 {
		c.pause = 0
	}
	a := c.judge(s, interactive)
	if t.Multiplexed && a == streaming {
		a = recent
	}
	if p.own && (a == idle || a == recent || a == sending) && s.Flow.SinceSent < hot {
		r.Exposed++
	}
	if byConnection && (a == idle || a == recent) {
		a = connected
	}
	if known && a > connected {
		c.pace.work(t.step)
	}
	c.activity, c.reading, c.cohort = a, t.reading, c.cohort && a > idle
	t.connections[s.ID] = c
	if c.pooled() {
		r.Pooled++
		r.Slowest = max(r.Slowest, t.rotation.needs(c))
	} else if before.pooled() && a == finished {
		t.rotation.retire(r, before)
	}

	switch a {
	case finished:
		return a
	case idle:
		r.Idle++
	default:
		r.Work.add(a)
	}
	if c.cohort {
		r.Cohort.add(a)
	}
	if p.own {
		r.Open++
		if owed(s, a) {
			r.Owed++
		}
		r.Fronting = r.Fronting || !local
		if r.Open == 1 || s.Flow.SinceReceived < r.Silence {
			r.Silence = s.Flow.SinceReceived
		}
	} else if a > recent {
		r.Foreign++
	}
	return a
}

func (t *Tracker) putAside(key uint64) {
	if _, seen := t.aside[key]; !seen && t.reading > 1 {
		t.setAside++
	}
	t.aside[key] = t.reading
}
