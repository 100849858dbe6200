package e2e

import (
	"testing"

	"github.com/drainstop/drainstop/test/rig"
)

const slowNginx = "http://ADDRESS/?seconds=3"

// threeNginx is a StatefulSet, which stops each pod before it starts the next.
func threeNginx(stopSignal string, hook ...string) func(*rig.Namespace) rig.App {
	return func(ns *rig.Namespace) rig.App {
		c := ns.Nginx(stopSignal)
		if len(hook) > 0 {
			c = rig.PreStop(c, hook...)
		}
		app := oneContainer(3, c)
		app.StatefulSet = true
		return app
	}
}

func TestNginxRollout(t *testing.T) {
	t.Parallel()
	compareWays(t, disruption{app: threeNginx(""), url: slowNginx}.run, byInject, byWebhook)
}

func TestNginxPooled(t *testing.T) {
	t.Parallel()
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
