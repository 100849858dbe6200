package traffic

import "time"

// rotation is what the connections that have retired show of when the others will.
//
// A server that rotates connections closes each after a number of requests. So a pool's quick
// connections leave within seconds, while one that carries slow requests may take minutes. The
// kernel counts no requests, so the segments that were sent stand for them.
type rotation struct {
	// least is the fewest segments that a connection had sent when it retired, or zero if none has.
	// most is the most that any in the pool has sent. If that is far more, connections
	// close by their age or by chance, and least predicts nothing.
	least, most uint32
}

func (o *rotation) retire(r *Reading, sent uint32) {
	r.Retired++
	if o.least == 0 || sent < o.least {
		o.least = sent
	}
}

// needs takes in a pooled connection, and returns how long it must work before it is due to retire.
func (o *rotation) needs(c connection) time.Duration {
	if o.most = max(o.most, c.out); c.out >= o.least || o.most/2 > o.least {
		return 0
	}
	// The one more is for the answer that is being worked on.
	each := float64(c.pace.worked) / (float64(c.pace.sent) + 1)
	return time.Duration(min(each*float64(o.least-c.out), float64(time.Hour.Milliseconds()))) * time.Millisecond
}

// pace is how fast a connection is served, since its first reading. Idle time is left out,
// because a pool's spare connection is used more once the others have gone.
type pace struct {
	// worked is the milliseconds that it had a request in flight, and sent counts segments.
	worked, sent uint32
}

func (p *pace) work(d time.Duration) { p.worked += uint32(d.Milliseconds()) }
