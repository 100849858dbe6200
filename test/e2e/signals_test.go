package e2e

import (
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

const apacheConfig = `LoadModule mpm_event_module /modules/mod_mpm_event.so
LoadModule authz_core_module /modules/mod_authz_core.so
LoadModule proxy_module /modules/mod_proxy.so
LoadModule proxy_http_module /modules/mod_proxy_http.so
ServerName web
ServerRoot /tmp
DocumentRoot /tmp
PidFile /tmp/apache.pid
ErrorLog /dev/stderr
Listen 8080
ProxyPass / http://${BACKEND}/
`

const plainHAProxyConfig = `defaults
  mode http
  timeout connect 5s
  timeout client 30s
  timeout server 30s
listen web
  bind :8080
  server backend "$BACKEND"
`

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

// The supervisor would restart nginx, so nginx gets no signal; and the client uses IPv6.
func TestUnknownSupervisorAndIPv6(t *testing.T) {
	t.Parallel()
	ns := byWebhook.namespace(t)
	rig.NeedLab(t)
	c := ns.Nginx("")
	c.Command = []string{"sh", "-c", `trap exit TERM; time nginx & wait`}
	web := ns.Deploy(oneContainer(1, c))
	client := ns.Load("http://["+web.Pods()[0].Status.PodIPs[1].IP+"]:8080/?seconds=4", "-count", "1")
	time.Sleep(200 * time.Millisecond)
	web.Scale(0)
	rig.LosesNothing(t, client.Stop())
	if life := web.Ended()[0]; len(life.Find("sent SIG")) > 0 || len(life.Find("verdict=clean")) != 1 {
		t.Errorf("want a clean drain with no signal: %v", life.Lines)
	}
}
