package cli

import (
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestRouterTakesTheNamesThatKubectlDoes(t *testing.T) {
	for _, given := range []string{"service/web", "svc/web", "Service/web", "services web", "web"} {
		if name, err := routedService(strings.Fields(given)); name != "web" {
			t.Errorf("%q gave %q, %v", given, name, err)
		}
	}
}

func TestRouterRefusesBadInputBeforeItNeedsACluster(t *testing.T) {
	for given, want := range map[string]string{
		"":                        "write service/NAME",
		"deployment/web":          "write service/NAME",
		"service/a service/b":     "write service/NAME",
		"service/web --mode=udp":  `write "http" or "tcp"`,
		"service/web --type=lb":   `"LoadBalancer"`,
		"service/web --timeout=0": "raise --timeout",
	} {
		streams, _, out, errOut := genericiooptions.NewTestIOStreams()
		code := Run(t.Context(), streams, append([]string{"router", "--kubeconfig=none"}, strings.Fields(given)...))
		if code != 2 || out.Len() > 0 || !strings.Contains(errOut.String(), want) {
			t.Errorf("%q exited with %d and said %q%q, want %s", given, code, out, errOut, want)
		}
	}
}
