//go:build long

package e2e

import (
	"testing"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

func TestCutOffFromTheController(t *testing.T) {
	t.Parallel()
	rig.NeedLab(t)
	compareWays(t, func(t *testing.T, w way) tally.Result {
		d := disruption{app: plainServers(2, policy.MinWaitKey, "4s"), url: "http://ADDRESS/?wait=2s", flags: []string{"-rate", "30"}}
		d.act = func(web *rig.Workload) {
			pod := web.Pods()[0]
			rule := func(verb string) {
				for i, program := range []string{"iptables", "ip6tables"} {
					rig.Lab(t, "on", pod.Spec.NodeName, program, "-w", "-t", "raw", verb, "PREROUTING", "-s", pod.Status.PodIPs[i].IP, "-p", "tcp", "--dport", "8443", "-j", "DROP")
				}
			}
			rule("-I")
			defer rule("-D")
			web.Delete(pod)
			if web.Settle(pod); w != control && len(web.Ended()[0].Find("the controller doesn't answer")) == 0 {
				t.Error("the pod wasn't cut off")
			}
		}
		return d.run(t, w)
	}, byWebhook)
}
