//go:build long

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/drainstop/drainstop/test/rig"
)

// A count of losses means something only if a load that nothing disturbs loses none. That is
// hardest behind a slow kube-proxy, where the load waits longest for its Service: see tally.DialEarly.
func TestUndisturbedLoadLosesNothing(t *testing.T) {
	slowProxies(t)
	undisturbed := disruption{
		app: plainServers(1), url: "http://ADDRESS/", flags: []string{"-rate", "100", "-timeout", "3s"},
		act: func(*rig.Workload) { time.Sleep(25 * time.Second) },
	}
	for i := range 4 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			rig.LosesNothing(t, undisturbed.run(t, control))
		})
	}
}
