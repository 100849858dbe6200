package drain

import (
	"cmp"
	"time"

	"github.com/drainstop/drainstop/internal/agent/traffic"
)

const (
	// longestAim bounds the search for an instant at which no client is about to write.
	longestAim = time.Second
	// shortestLull is two ticks of the kernel's clock at the usual 250 Hz.
	shortestLull = 8 * time.Millisecond
)

// aim is the search for the instant at which to tell a server to stop.
//
// A server closes its idle connections when told to stop, and a client that writes just then
// is reset. The best instant has no such connection. The next best is early in a lull: late
// enough that a burst is over, and with most of the lull left for the server to act in. The
// first half of the search learns how long the lulls are. Traffic that has none has no
// better instant.
type aim struct {
	began, longestLull time.Duration
	// raced is whether even the chosen instant left a client that may have been about to write.
	raced bool
}

// found takes in a reading, and reports whether now is the instant.
func (a *aim) found(t traffic.Reading, now time.Duration) bool {
	a.began, a.longestLull = cmp.Or(a.began, now), max(a.longestLull, t.Silence)
	waited := now - a.began
	early := t.Silence >= a.longestLull/4 && t.Silence <= a.longestLull/2 || a.longestLull < shortestLull
	return t.Exposed == 0 || waited >= longestAim/2 && early || waited >= longestAim
}

// stopMayMeetARequest reports whether a pool is still sending, and has idle connections in use.
// The pod's proxy has closed before an app is told anything, so behind it none can come.
func (m moment) stopMayMeetARequest() bool {
	sending := m.inflow.reusedAt > m.marks.settled && m.now-m.inflow.reusedAt < stillComing
	return m.plan.Proxy == nil && sending && m.Traffic.Exposed > 0
}
