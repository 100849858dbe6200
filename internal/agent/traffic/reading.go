// Package traffic turns successive readings of the socket table into what a drain
// needs to know: is anything arriving, and is anything in flight?
package traffic

import (
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

// Reading is the pod's traffic at one instant.
type Reading struct {
	// Failure says why the table couldn't be read. The rest then says nothing.
	Failure string
	// Reachable is whether anything outside the pod can connect to a watched port.
	Reachable bool
	// Listening is whether this container still has a TCP listener.
	Listening bool

	// Arrivals counts new connections and datagrams from outside the pod, probes
	// included, since the first reading.
	Arrivals int
	// Reuses counts the requests seen on connections that had already had an answer.
	// Repeats counts those that weren't their connection's first since Mark or Recount.
	Reuses, Repeats int
	// Pooled counts the connections that carry request after request, and are in use. Retired
	// counts those that have closed while they were, since the first reading.
	Pooled, Retired int
	// Slowest is the longest that a pooled connection needs, if it is never idle, to carry as
	// much as the others have without retiring. It is zero until one has retired. ByCount is
	// whether they retire at one count, which makes it the time by which all should have.
	Slowest time.Duration
	ByCount bool

	// Work is what is in flight, and Cohort is the part that was so at Mark.
	Work, Cohort Work
	// Idle counts the open connections that are presumed idle.
	Idle int
	// Open counts the connections to this container's own ports, idle or not.
	Open int
	// Owed counts those of them whose client is certainly waiting for something.
	Owed int
	// Dropped counts those that the app has closed with a request unanswered, since FollowFates.
	Dropped int
	// Datagrams is whether part of Work is a UDP listener's.
	Datagrams bool
	// Foreign counts the busy connections from outside to other containers' ports.
	// Fronting is whether this container has had any connection from outside.
	Foreign  int
	Fronting bool
	// Exposed counts this container's idle connections that were used lately: those on
	// which a client may write just as the server closes them.
	Exposed int
	// Silence is the time since any of the Open connections last received.
	Silence time.Duration
	// Peers names the first few connections, those that are certainly busy first.
	Peers []wire.Peer
}

// Work counts connections.
type Work struct {
	Busy int
	// Recent ones were answered a moment ago, which is also how a stream looks between
	// two of its chunks.
	Recent int
}

func (w *Work) add(a activity) {
	if a == recent {
		w.Recent++
	} else {
		w.Busy++
	}
}
