//go:build long

package e2e

import (
	"strings"
	"testing"

	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

// midDrain changes the installation while a pod is finishing requests of 20 s.
func midDrain(change func(*testing.T)) func(*testing.T, way) tally.Result {
	return func(t *testing.T, w way) tally.Result {
		return disruption{
			app: plainServers(2), url: "http://ADDRESS/?wait=20s", flags: []string{"-rate", "10", "-timeout", "30s"},
			act: func(web *rig.Workload) {
				pod := web.Pods()[0]
				if web.Delete(pod); w != control {
					rig.Await(t, "the drain to begin", func() bool { return len(web.Ended()) > 0 && len(web.Ended()[0].Find("drainstop: detach:")) > 0 })
					change(t)
				}
				web.Settle(pod)
			},
		}.run(t, w)
	}
}

func TestUpgradeInMidDrain(t *testing.T) {
	rig.ControllerWith(t)
	t.Run("ways", func(t *testing.T) {
		compareWays(t, midDrain(func(t *testing.T) { rig.InstallController(t, "logLevel=debug") }), byWebhook)
	})
}

func TestUninstallInMidDrain(t *testing.T) {
	rig.ControllerWith(t)
	t.Run("ways", func(t *testing.T) {
		compareWays(t, midDrain(func(t *testing.T) {
			uninstall := rig.Command("kubectl", "delete", "-f", "-")
			uninstall.Stdin = strings.NewReader(rig.ControllerManifests(t))
			rig.Check(t, uninstall.Run())
		}), byWebhook)
	})
}
