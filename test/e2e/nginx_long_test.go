//go:build long

package e2e

import "testing"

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

func TestNginxOwnHookPooled(t *testing.T) {
	t.Parallel()
	compareWays(t, disruption{app: threeNginx("", "nginx", "-s", "quit"), url: slowNginx, flags: []string{"-pooled"}}.run, byInject, byWebhook)
}
