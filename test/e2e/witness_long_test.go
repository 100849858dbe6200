//go:build long

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drainstop/drainstop/internal/wire"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

// slowProxies makes every kube-proxy wait 8 s between syncs, and keeps them all waiting
// by changing a Service twice a second.
func slowProxies(t testing.TB) {
	t.Helper()
	rig.Lab(t, "sync", "8s")
	t.Cleanup(func() { rig.Lab(t, "sync", "1s") })
	ns := rig.New(t)
	churn := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "churn"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 1}}}}
	ns.Create(churn)
	go func(ctx context.Context) {
		for i := 0; i < 3600 && ctx.Err() == nil; i++ {
			_, _ = ns.Kube.CoreV1().Services(ns.Name).Patch(ctx, "churn", "application/merge-patch+json",
				fmt.Appendf(nil, `{"spec":{"ports":[{"port":%d}]}}`, 2+i), metav1.PatchOptions{})
			time.Sleep(500 * time.Millisecond)
		}
	}(t.Context())
}

// At one request every 2 s the agent sees nothing, so only the canary keeps the pod.
func TestSlowKubeProxy(t *testing.T) {
	rig.Controller(t)
	slowProxies(t)
	t.Run("ways", func(t *testing.T) {
		compareWays(t, disruption{
			app: plainServers(3), url: "http://ADDRESS/", flags: []string{"-rate", "0.5", "-timeout", "3s"},
			act: func(web *rig.Workload) {
				for range 3 {
					web.Restart()
					time.Sleep(3 * time.Second) // so that rollouts meet the sync at different points
				}
			},
		}.run, byWebhook)
	})
}

func TestNodeDrain(t *testing.T) {
	rig.NeedLab(t)
	for _, w := range []way{byWebhook, control} {
		t.Run(string(w), func(t *testing.T) {
			defer rig.Kubectl(t, "uncordon", rig.SpareNode)
			result := drainSpareNode(t, w)
			if w == control {
				rig.Loses(t, result)
			} else {
				rig.LosesNothing(t, result)
			}
		})
	}
}

func drainSpareNode(t *testing.T, w way) tally.Result {
	return disruption{
		url: "http://ADDRESS/?wait=1s", flags: []string{"-rate", "50", "-timeout", "4s"},
		app: func(ns *rig.Namespace) rig.App {
			app := slowStarter(ns)
			app.EditPod = func(pod *corev1.PodTemplateSpec) { rig.PreferSpareNode(&pod.Spec) }
			return app
		},
		act: func(web *rig.Workload) {
			pod := web.Pods()[0]
			if pod.Spec.NodeName != rig.SpareNode {
				t.Fatalf("the pod is on %s", pod.Spec.NodeName)
			}
			rig.Kubectl(t, "drain", rig.SpareNode, "--delete-emptydir-data", "--pod-selector", "app=web")
			web.Settle(pod)
		},
	}.run(t, w)
}

// wantFloor deletes an idle pod, which must wait for the floor and say why.
func wantFloor(t *testing.T, ns *rig.Namespace, web *rig.Workload, floor time.Duration, why ...string) {
	t.Helper()
	pod := web.Pods()[0]
	web.Delete(pod)
	if r := ns.Verdict(pod); r.Verdict != wire.Clean || r.Detach.Std() < floor {
		t.Errorf("want a clean drain of at least %s: %s", floor, r.Summary())
	}
	web.Settle(pod)
	var log string
	for _, life := range web.Ended() {
		if life.Pod.UID == pod.UID {
			log = fmt.Sprint(life.Lines)
		}
	}
	wantIn(t, log, why...)
}

func TestCanaryOff(t *testing.T) {
	rig.ControllerWith(t, "canary=false", "floors.clusterIP=3s")
	ns := byWebhook.namespace(t)
	wantFloor(t, ns, ns.Deploy(plainServers(2)(ns)), 3*time.Second, "the 3s floor of service/web (the canary is off)")
}

func TestUnreachableNodeMeansTheFloor(t *testing.T) {
	rig.NeedLab(t)
	ns := byWebhook.namespace(t)
	web := ns.Deploy(plainServers(2)(ns))
	rule := func(verb string) {
		rig.Lab(t, "on", rig.SpareNode, "iptables", "-w", "-t", "raw", verb, "PREROUTING", "-p", "tcp", "--dport", "30000:32767", "-j", "DROP")
	}
	rule("-I")
	defer rule("-D")
	wantFloor(t, ns, web, 5*time.Second, "the 5s floor of service/web (node3: ")
}

func TestOldAgentTrustsARotatedCertificate(t *testing.T) {
	ns := byWebhook.namespace(t)
	web := ns.Deploy(plainServers(1)(ns))
	pod := web.Pods()[0]
	rig.RotateCertificate(t)
	web.Scale(0)
	wantIn(t, ns.Verdict(pod).Summary(), "verdict=clean")
}

const httpRouteCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: httproutes.gateway.networking.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a test's stand-in"}
spec:
  group: gateway.networking.k8s.io
  names: {kind: HTTPRoute, plural: httproutes}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// The CRD arrives while the controller runs. The headless floor is the lab's real TTL.
func TestFloorsOfOtherRoutes(t *testing.T) {
	t.Parallel()
	rig.NeedLab(t)
	ns := byWebhook.namespace(t)
	ns.Apply(httpRouteCRD)
	defer rig.Kubectl(t, "delete", "crd", "httproutes.gateway.networking.k8s.io")
	noticed := time.Now().Add(17 * time.Second)
	app := plainServers(2)(ns)
	app.EditService = func(s *corev1.Service) { s.Spec.ClusterIP = corev1.ClusterIPNone }
	web := ns.Deploy(app)
	wantFloor(t, ns, web, time.Second, "the 1s floor of service/web")

	time.Sleep(time.Until(noticed))
	ns.Apply(`{"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": {"name": "shop"}, "spec": {"rules": [{"backendRefs": [{"name": "web"}]}]}}`)
	wantFloor(t, ns, web, 10*time.Second, "the 10s floor of httproute/shop")
}
