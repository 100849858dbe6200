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
	compareWays(t, disruption{app: threeNginx(""), url: slowNginx}.run, byWebhook)
}
