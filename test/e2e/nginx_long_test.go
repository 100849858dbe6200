//go:build long

package e2e

import (
	"slices"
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

// metAClose reports whether a slow, pooled request was lost to the idle-close race. Such a
// request fails at once, on a connection that was already open.
func metAClose(loss tally.Loss) bool {
	return loss.End.Sub(loss.Start) < 250*time.Millisecond && !strings.Contains(loss.Error, "dial ")
}

// comparePooled rolls nginx under pooled clients. The manual allows that a request which meets
// an idle connection as nginx closes it is lost, and nginx does that at one instant of each
// stop. No other request may be lost, and the control must lose others.
func comparePooled(t *testing.T, app func(*rig.Namespace) rig.App) {
	const stops = 3
	t.Parallel()
	for _, w := range []way{byInject, byWebhook, control} {
		t.Run(string(w), func(t *testing.T) {
			t.Parallel()
			// A stop is clean only if its signal found an instant with no idle connection in use.
			const verdict = `verdict=clean|verdict=presumed cause=idle .*a request may have met that`
			result := disruption{app: app, url: slowNginx, flags: []string{"-pooled"}, verdict: verdict}.run(t, w)
			t.Log(result)
			cut := slices.DeleteFunc(slices.Clone(result.Losses), metAClose)
			if w == control {
				if len(cut) == 0 {
					t.Error("the control must cut requests")
				}
				return
			}
			if result.Sent == 0 || len(cut) > 0 {
				t.Errorf("want no request cut or refused, got %v", cut)
			}
			instants, last := 0, time.Time{}
			for _, loss := range result.Losses {
				if loss.End.Sub(last) > 250*time.Millisecond {
					instants, last = instants+1, loss.End
				}
			}
			if instants > stops {
				t.Errorf("%d stops lost requests at %d instants: %v", stops, instants, result.Losses)
			}
		})
	}
}

func TestNginxPooled(t *testing.T) { comparePooled(t, threeNginx("")) }

func TestNginxOwnHookPooled(t *testing.T) { comparePooled(t, threeNginx("", "nginx", "-s", "quit")) }

func TestNginxOwnHookPooledWithSignal(t *testing.T) {
	comparePooled(t, func(ns *rig.Namespace) rig.App {
		app := threeNginx("", "nginx", "-s", "quit")(ns)
		app.Annotations = map[string]string{policy.SignalKey: "SIGQUIT"}
		return app
	})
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
