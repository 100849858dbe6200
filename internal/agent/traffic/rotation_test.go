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

// Each case has a connection that goes on, beside those that retire after 3 s.
func TestSlowestConnection(t *testing.T) {
	for name, c := range map[string]struct {
		retiring       []uint32
		period, length time.Duration
		least, most    time.Duration
	}{
		"slow requests take minutes to reach 100": {[]uint32{100}, 2100 * ms, 2 * time.Second, 2 * time.Minute, 200 * time.Second},
		"quick ones take seconds":                 {[]uint32{100}, 60 * ms, 50 * ms, time.Second, 3 * time.Second},
		"so does a spare, once it is used":        {[]uint32{100}, 400 * ms, 50 * ms, 3 * time.Second, 5 * time.Second},
		"counts far apart predict nothing":        {[]uint32{100, 10}, 2100 * ms, 2 * time.Second, 0, 0},
		"nothing is known until one retires":      {nil, 2100 * ms, 2 * time.Second, 0, 0},
	} {
		kernel, tracker := track(Ports{}, listener("0.0.0.0:80"))
		var r Reading
		for now := time.Duration(0); now <= 4*time.Second; now += 10 * ms {
			kernel.connections = []sockets.Socket{served(1, 1, c.period, c.length, now)}
			for i, total := range c.retiring {
				if now < 3*time.Second {
					kernel.connections = append(kernel.connections, served(uint64(2+i), total-3, time.Second, 700*ms, now))
				}
			}
			r = tracker.Read(now)
		}
		if r.Retired != len(c.retiring) || r.Pooled != 1 || r.Slowest < c.least || r.Slowest > c.most {
			t.Errorf("%s: want %s to %s, got %+v", name, c.least, c.most, r)
		}
	}
}
