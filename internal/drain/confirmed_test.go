package drain

import (
	"strings"
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

func TestARouteThatIsPendingAgain(t *testing.T) {
	const confirmed, pending = wire.Confirmed, wire.Pending
	for name, c := range map[string]struct {
		// states has the route's in each step, and the last one stays.
		states  []wire.RouteState
		step    time.Duration
		summary string
	}{
		"another replica starts a round":      {[]wire.RouteState{confirmed, pending}, 3 * second, "verdict=clean"},
		"its canary has a fault first":        {[]wire.RouteState{confirmed, wire.Unavailable, pending}, 3 * second, "verdict=clean"},
		"the pod was the last resort between": {[]wire.RouteState{confirmed, wire.Replacing, pending}, 3 * second, "verdict=deadline cause=routed"},
		"it was never confirmed":              {[]wire.RouteState{wire.Unending, pending}, 3 * second, "verdict=deadline cause=routed"},
		"Detach still waits for it":           {[]wire.RouteState{confirmed, pending}, 5 * tick, "verdict=deadline cause=routed reason=unknown detach=30s"},
	} {
		s, _ := play(plan(nil), busy(10*second), func(now time.Duration, o *Observation) {
			o.Controller = answer(clusterIP(c.states[min(int(now/c.step), len(c.states)-1)]))
		})
		if !strings.Contains(s.Report.Summary(), c.summary) {
			t.Errorf("%s: want %q, got %s", name, c.summary, s.Report.Summary())
		}
	}
}
