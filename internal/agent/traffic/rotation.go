package traffic

import "time"

// rotation is what the connections that have retired show of when the others will.
//
// A server that rotates connections closes each after a number of requests. So a pool's quick
// connections leave within seconds, while one that carries slow requests may take minutes. The
// kernel counts no requests, so the segments that were sent stand for them.
type rotation struct {
	// least is the fewest segments that a connection had sent when it retired, or zero if none has.
	// most is the most that any in the pool has sent.
	least, most uint32
	// slowest is the longest that a retired connection took for each segment.
	slowest time.Duration
}

func (o *rotation) retire(r *Reading, c connection) {
	r.Retired++
	if o.least == 0 || c.out < o.least {
		o.least = c.out
	}
	o.slowest = max(o.slowest, c.pace.each())
}

// byCount reports whether connections seem to retire at one count, and not by age or by chance.
func (o *rotation) byCount() bool { return o.least > 0 && o.most/2 <= o.least }

// needs takes in a pooled connection, and returns how long it must work before it may retire.
// Where no count rules, one that is about as slow as a retired one may do so at any time.
func (o *rotation) needs(c connection) time.Duration {
	o.most = max(o.most, c.out)
	each := c.pace.each()
	if o.least == 0 || !o.byCount() && each <= 2*o.slowest {
		return 0
	}
	return time.Duration(min(float64(each)*float64(o.most-c.out), float64(time.Hour)))
}

// pace is how fast a connection is served, since its first reading. Idle time is left out,
// because a pool's spare connection is used more once the others have gone.
type pace struct {
	// worked is the milliseconds that it had a request in flight, and sent counts segments.
	worked, sent uint32
}

func (p *pace) work(d time.Duration) { p.worked += uint32(d.Milliseconds()) }

// each is the time for one segment. The one more is for the answer that is being worked on.
func (p *pace) each() time.Duration {
	return time.Duration(p.worked) * time.Millisecond / (time.Duration(p.sent) + 1)
}
