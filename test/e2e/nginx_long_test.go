//go:build long

package e2e

import (
	"testing"

	"github.com/drainstop/drainstop/test/rig"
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

// This and the next have the cluster to themselves, since a starved client widens the idle-close race.
func TestNginxOwnHookPooled(t *testing.T) {
	compareWays(t, disruption{app: threeNginx("", "nginx", "-s", "quit"), url: slowNginx, flags: []string{"-pooled"}}.run, byInject, byWebhook)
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
