//go:build long

package e2e

import (
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

// Each known server stands in front of a slow backend that stays up.
func TestGracefulSignals(t *testing.T) {
	t.Parallel()
	// Apache loads this by itself when a thread exits.
	libgcc := "libgcc_s.so.1"
	if found, _ := filepath.Glob("/lib/*-linux-gnu/" + libgcc); len(found) > 0 {
		libgcc = found[0]
	}
	apache := rig.Recipe{
		Name: "apache", Shell: true, Copy: []string{"/usr/sbin/apache2", "/usr/bin/tini", libgcc},
		Text:   map[string]string{"/apache.conf": apacheConfig},
		Config: v1.Config{Entrypoint: []string{"tini", "--", "apache2", "-DFOREGROUND", "-f", "/apache.conf"}},
	}
	for _, module := range []string{"mpm_event", "authz_core", "proxy", "proxy_http"} {
		apache.Copy = append(apache.Copy, "/usr/lib/apache2/modules/mod_"+module+".so:/modules/mod_"+module+".so")
	}
	haproxy := rig.Recipe{
		Name: "plain-haproxy", Shell: true, Copy: []string{"/usr/sbin/haproxy"},
		Text:   map[string]string{"/haproxy.cfg": plainHAProxyConfig},
		Config: v1.Config{Entrypoint: []string{"haproxy", "-W", "-db", "-f", "/haproxy.cfg"}},
	}
	for sent, recipe := range map[string]rig.Recipe{"sent SIGWINCH to apache2": apache, "sent SIGUSR1 to haproxy": haproxy} {
		t.Run(recipe.Name, func(t *testing.T) {
			t.Parallel()
			compareWays(t, func(t *testing.T, w way) tally.Result {
				return disruption{
					url: "http://ADDRESS/?wait=3s", flags: []string{"-rate", "10"},
					app: func(ns *rig.Namespace) rig.App {
						backend := plainServers(1)(ns)
						backend.Name = "backend"
						backend.EditPod = func(pod *corev1.PodTemplateSpec) { pod.Labels[policy.EnabledLabel] = "false" }
						c := rig.Serving(rig.Container("server", rig.Image(t, recipe)))
						c.Env = []corev1.EnvVar{{Name: "BACKEND", Value: ns.Deploy(backend).Address}}
						return oneContainer(1, c)
					},
					act: func(web *rig.Workload) {
						if web.Restart(); w != control && len(web.Ended()[0].Find(sent)) != 1 {
							t.Errorf("the log doesn't say %q", sent)
						}
					},
				}.run(t, w)
			}, byWebhook)
		})
	}
}
