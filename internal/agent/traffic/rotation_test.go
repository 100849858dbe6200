package traffic

import (
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/agent/sockets"
)

// served is a connection that gets a request of some length in each period, at a time.
func served(id uint64, before uint32, period, length, now time.Duration) sockets.Socket {
	in, into := before+uint32(now/period)+1, now%period
	s := talk(in, in-1, into, into+period-length, into)
	if into >= length {
		s = talk(in, in, into, into-length, into-length)
	}
	s.ID = id
	return s
}

// Each case has a connection that goes on, beside those that retire after 3 s at some counts.
func TestSlowestConnection(t *testing.T) {
	type calls struct{ period, length time.Duration }
	quick, spare, slow := calls{60 * ms, 50 * ms}, calls{400 * ms, 50 * ms}, calls{2100 * ms, 2 * time.Second}
	for name, c := range map[string]struct {
		retiring    map[uint32]calls
		staying     calls
		least, most time.Duration
		byCount     bool
	}{
		"slow requests take minutes to reach 100":     {map[uint32]calls{100: quick}, slow, 2 * time.Minute, 200 * time.Second, true},
		"quick ones take seconds":                     {map[uint32]calls{100: quick}, quick, time.Second, 3 * time.Second, true},
		"so does a spare, once it is used":            {map[uint32]calls{100: quick}, spare, 3 * time.Second, 5 * time.Second, true},
		"chance closes say nothing of slow requests":  {map[uint32]calls{100: quick, 10: spare}, slow, 2 * time.Minute, 200 * time.Second, false},
		"a slow one that retired speaks for its like": {map[uint32]calls{100: quick, 5: slow}, slow, 0, 0, false},
		"nothing is known until one retires":          {nil, slow, 0, 0, false},
	} {
		const retireAt = 3 * time.Second
		kernel, tracker := track(Ports{}, listener("0.0.0.0:80"))
		var r Reading
		for now := time.Duration(0); now <= 4*time.Second; now += 10 * ms {
			kernel.connections = []sockets.Socket{served(1, 1, c.staying.period, c.staying.length, now)}
			for total, its := range c.retiring {
				if now < retireAt {
					kernel.connections = append(kernel.connections, served(uint64(total), total-uint32(retireAt/its.period), its.period, its.length, now))
				}
			}
			r = tracker.Read(now)
		}
		if r.Retired != len(c.retiring) || r.Pooled != 1 || r.Slowest < c.least || r.Slowest > c.most || r.ByCount != c.byCount {
			t.Errorf("%s: want %s to %s, got %+v", name, c.least, c.most, r)
		}
	}
}
