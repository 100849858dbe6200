package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

func sidecar(t *testing.T, name, listen, target string) corev1.Container {
	t.Helper()
	return rig.Container(name, rig.ServerImage(t), "sidecar", "-listen", listen, "-to", target)
}

// farewell runs an app that calls another pod through a sidecar 5 s after SIGTERM, and
// reports whether the call succeeded.
func farewell(t *testing.T, w way, native bool, annotations ...string) (rig.Life, bool) {
	t.Helper()
	ns := w.namespace(t)
	store := ns.Deploy(rig.App{Name: "store", Replicas: 1, Containers: []corev1.Container{ns.Server()}})
	app := oneContainer(1, participant(t, "app", "-linger", "5s", "-farewell", "http://127.0.0.1:9000/"), annotations...)
	proxy := sidecar(t, "proxy", "127.0.0.1:9000", store.URL("/"))
	if native {
		proxy.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		app.EditPod = func(pod *corev1.PodTemplateSpec) { pod.Spec.InitContainers = []corev1.Container{proxy} }
	} else {
		app.Containers = []corev1.Container{proxy, app.Containers[0]}
	}
	life := drainOnce(ns, w, app)
	line := lineOf(t, life, "app", "app: farewell")
	t.Log(line.Text)
	return life, strings.HasSuffix(line.Text, "<nil>")
}

func TestSidecarStopsLast(t *testing.T) {
	t.Parallel()
	for _, w := range []way{byWebhook, byInject, control} {
		t.Run(string(w), func(t *testing.T) {
			t.Parallel()
			life, succeeded := farewell(t, w, false, policy.StopLastKey, "proxy")
			if succeeded != (w != control) {
				t.Fatalf("the call succeeded: %v", succeeded)
			}
			if w != control {
				wantIn(t, verdictOf(t, life).Text, "verdict=clean")
				exit, stop := lineOf(t, life, "app", "app: exiting"), lineOf(t, life, "proxy", "app: got SIGTERM")
				wantInOrder(t, exit, lineOf(t, life, "proxy", "no other container is left to wait for"), stop)
				t.Logf("the sidecar got SIGTERM %s after the app's exit", stop.At.Sub(exit.At))
			}
		})
	}
}

func TestNativeSidecarIsLeftAlone(t *testing.T) {
	t.Parallel()
	life, succeeded := farewell(t, byWebhook, true, policy.StopLastKey, "proxy")
	wantIn(t, verdictOf(t, life).Text, "verdict=clean")
	if proxy := life.Pod.Spec.InitContainers[1]; !succeeded || proxy.Lifecycle != nil {
		t.Errorf("the call succeeded: %v; the sidecar's hooks: %v", succeeded, proxy.Lifecycle)
	}
}

// The pod waits for connections, and the stand-in never closes those of its pool.
func TestMeshProxy(t *testing.T) {
	t.Parallel()
	const inbound = 15006
	compareWays(t, func(t *testing.T, w way) tally.Result {
		ns := w.namespace(t)
		app := oneContainer(1, ns.Server("-graceful"), policy.WaitForKey, "connections")
		app.Containers = append(app.Containers, sidecar(t, "istio-proxy", ":15006", "http://127.0.0.1:8080"))
		app.EditService = func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromInt32(inbound) }
		web := w.deploy(ns, app)
		load := ns.Load(web.URL("/?wait=2s"), "-rate", "10")
		time.Sleep(time.Second) // so that requests are in flight
		web.Restart()
		if life := web.Ended()[0]; w != control {
			wantVerdicts(t, web, "verdict=clean cause=idle")
			if strings.Contains(verdictOf(t, life).Text, "presumed-idle=0") {
				t.Error("the proxy had no idle pool")
			}
			wantInOrder(t, lineOf(t, life, "app", "got SIGTERM"), lineOf(t, life, "istio-proxy", "got SIGTERM"))
		}
		return load.Stop()
	}, byWebhook)
}

// The app and the container that stops last each fail a liveness probe once. With no
// controller the agent can't know that it is a restart, so it drains and then tidies up.
func TestLivenessRestartOfOneContainer(t *testing.T) {
	t.Parallel()
	sickOnce := func(t *testing.T, name, script string) corev1.Container {
		c := scripted(t, name, `mkdir /state/`+name+` 2>/dev/null && touch /tmp/sick; `+script)
		c.VolumeMounts = []corev1.VolumeMount{{Name: "state", MountPath: "/state"}}
		c.LivenessProbe = &corev1.Probe{InitialDelaySeconds: 2, PeriodSeconds: 2, TimeoutSeconds: 10, FailureThreshold: 1, ProbeHandler: corev1.ProbeHandler{
			Exec: &corev1.ExecAction{Command: []string{"test", "!", "-f", "/tmp/sick"}},
		}}
		return c
	}
	const onFile = `ls /state/notice /state/clear 2>/dev/null | sed 's/^/app: stale /'; until [ -f /state/notice ]; do sleep 0.2; done; echo app: told; touch /state/clear`
	for _, w := range []way{byWebhook, byInject} {
		t.Run(string(w), func(t *testing.T) {
			t.Parallel()
			ns := w.namespace(t)
			web := w.deploy(ns, rig.App{
				Name: "web", Replicas: 1,
				Containers:  []corev1.Container{sickOnce(t, "app", onFile), scripted(t, "other", "true"), sickOnce(t, "last", "true")},
				Annotations: rig.Pairs(policy.NotifyKey, "file:/state/notice", policy.AllClearKey, "file:/state/clear", policy.StopLastKey, "last", policy.MinWaitKey, "0s"),
				EditPod: func(pod *corev1.PodTemplateSpec) {
					pod.Spec.Volumes = []corev1.Volume{{Name: "state", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
				},
			})
			awaitStarts(ns, 5)
			life := ns.Lives("web")[0]
			if stale, stops := life.Find("app: stale"), life.Find("app: got SIGTERM"); len(stale) > 0 || len(stops) != 2 {
				t.Errorf("want two stops and nothing left of them, got %v and %v", stops, stale)
			}
			if w == byWebhook {
				for _, name := range []string{"app", "last"} {
					wantIn(t, lineOf(t, life, name, "verdict=").Text, "verdict=skipped cause=restart")
				}
				if lines := append(life.Find("waiting for container"), life.Find("app: told")...); len(lines) > 0 {
					t.Errorf("a restart waited or notified: %v", lines)
				}
			}

			restarts := len(life.Lines)
			web.Scale(0)
			life = web.Ended()[0]
			life.Lines = life.Lines[restarts:]
			wantIn(t, verdictOf(t, life).Text, "verdict=clean cause=all-clear")
			wantInOrder(t, lineOf(t, life, "app", "app: told"), lineOf(t, life, "other", "got SIGTERM"), lineOf(t, life, "last", "got SIGTERM"))
		})
	}
}
