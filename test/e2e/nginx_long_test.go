//go:build long

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

// With SIGQUIT, as in the official image, nginx finishes its requests by itself. What the
// control loses is what is routed to it after it has stopped listening.
func TestNginxStopSignalQuit(t *testing.T) {
	t.Parallel()
	compareWays(t, disruption{app: threeNginx("SIGQUIT"), url: slowNginx}.run, byInject, byWebhook)
}

func TestNginxOwnHook(t *testing.T) {
	t.Parallel()
	compareWays(t, disruption{app: threeNginx("", "nginx", "-s", "quit"), url: slowNginx}.run, byInject, byWebhook)
}

// idleCloses counts the losses of slow, pooled requests that met a connection as nginx closed it: they fail at once.
func idleCloses(r tally.Result) (n int) {
	for _, loss := range r.Losses {
		if loss.End.Sub(loss.Start) < 100*time.Millisecond && !strings.Contains(loss.Error, "refused") {
			n++
		}
	}
	return n
}

// A hook takes longer to start than this traffic's lulls last, so the idle-close race can
// cost a request at each of the three stops. Nothing else may be lost.
func TestNginxOwnHookPooledLosesOnlyTheRace(t *testing.T) {
	t.Parallel()
	rollout := disruption{app: threeNginx("", "nginx", "-s", "quit"), url: slowNginx, flags: []string{"-pooled"}}
	compareWays(t, func(t *testing.T, w way) tally.Result {
		result := rollout.run(t, w)
		if raced := idleCloses(result); w != control && raced <= 3 {
			t.Logf("apart from what follows, %d were lost to the idle-close race", raced)
			result.Lost -= raced
		}
		return result
	}, byInject, byWebhook)
}

// This and the next have the cluster to themselves, since a starved client widens the idle-close race.
func TestNginxOwnHookPooledWithSignal(t *testing.T) {
	compareWays(t, disruption{url: slowNginx, flags: []string{"-pooled"}, app: func(ns *rig.Namespace) rig.App {
		app := threeNginx("", "nginx", "-s", "quit")(ns)
		app.Annotations = map[string]string{policy.SignalKey: "SIGQUIT"}
		return app
	}}.run, byInject, byWebhook)
}

func TestNginxPooled(t *testing.T) {
	compareWays(t, disruption{app: threeNginx(""), url: slowNginx, flags: []string{"-pooled"}}.run, byInject, byWebhook)
}

// The supervisor is PID 1 and ends with nginx. It isn't one that the agent knows, so only
// the container's own hook tells nginx.
func TestNginxSupervisedWithOwnHook(t *testing.T) {
	t.Parallel()
	compareWays(t, disruption{url: slowNginx, app: func(ns *rig.Namespace) rig.App {
		c := rig.PreStop(ns.Nginx(""), "nginx", "-s", "quit")
		c.Command = []string{"sh", "-c", `trap 'kill $!; exit' TERM; time nginx & wait`}
		return oneContainer(1, c)
	}}.run, byInject, byWebhook)
}

func TestNginxRolloutAlone(t *testing.T) {
	t.Parallel()
	compareWays(t, disruption{app: threeNginx(""), url: slowNginx}.run, byInject)
}
