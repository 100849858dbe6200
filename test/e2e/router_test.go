package e2e

import (
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

func TestRouterScaleDown(t *testing.T) {
	t.Parallel()
	rig.Controller(t)
	rig.Compare(t, func(t *testing.T, remedy bool) tally.Result {
		ns := rig.New(t)
		web := ns.Deploy(chatApp(ns, remedy))
		front := ns.Router("web", "--mode=http")
		states := watchServers(t, ns, front, func(pod *corev1.Pod) string { return pod.Name })
		return scaleDown(t, ns, web, front, states, remedy)
	})
}

// behindCutter returns a StatefulSet under 20 s requests, from a balancer that resets a
// pod's connections as it leaves the endpoints, and never retries. The control has the
// agent too, so only the router differs.
func behindCutter(t *testing.T, withRouter bool) (*rig.Namespace, *rig.Workload, *rig.Task[tally.Result]) {
	rig.Controller(t)
	ns := rig.New(t)
	web := ns.Deploy(rig.App{Name: "web", Replicas: 3, StatefulSet: true, EditPod: withAgent(true), Containers: []corev1.Container{ns.Server()}})
	front := web
	if withRouter {
		front = ns.Router("web", "--mode=tcp")
	}
	load := ns.Load("http://"+balancerFor(ns, front, "-reset=leave")+"/?wait=20s", "-rate=10", "-timeout=35s")
	time.Sleep(2 * time.Second)
	return ns, web, load
}

func balancerFor(ns *rig.Namespace, w *rig.Workload, flags ...string) string {
	port := w.Pods()[0].Spec.Containers[0].Ports[0].ContainerPort
	return ns.Balancer(w.Name, append(flags, "-port="+strconv.Itoa(int(port)))...)
}

func TestRouterOutlastsAFailedProbe(t *testing.T) {
	t.Parallel()
	rig.Compare(t, func(t *testing.T, remedy bool) tally.Result {
		ns, web, load := behindCutter(t, remedy)
		_, err := ns.Get("web-0", "8080", "/unready")
		rig.Check(t, err)
		rig.Await(t, "web-0 to be unready", func() bool { return len(web.Pods()) == 2 })
		time.Sleep(time.Second)
		return load.Stop()
	})
}

// A silent WebSocket looks idle from inside the pod. Only the router knows that it is in use.
func TestRouterSessionsHoldFinish(t *testing.T) {
	t.Parallel()
	rig.Controller(t)
	rig.Compare(t, func(t *testing.T, remedy bool) tally.Result {
		ns := rig.New(t)
		app := chatApp(ns, true)
		app.Replicas, app.Annotations = 2, nil
		web := ns.Deploy(app)
		front := web
		if remedy {
			front = ns.Router("web", "--replicas=1")
		}
		chatter := rig.StartTask[tally.Result](ns, "chatter", "-url", front.URL("/ws"), "-every=100ms", "-messages=2", "-gap=14s")
		time.Sleep(2 * time.Second)
		web.Delete(web.Pods()[0])
		result := chatter.Stop()
		if remedy && len(web.Ended()[0].Find("the proxy's sessions")) == 0 {
			t.Error("the agent never waited for the router's sessions")
		}
		return result
	})
}

func TestRouterPortsAndPrivileges(t *testing.T) {
	t.Parallel()
	ns := rig.New(t, "pod-security.kubernetes.io/enforce", "restricted")
	second := rig.Container("second", rig.ServerImage(t), "serve", "-tls", "-listen=:8443")
	second.Ports = []corev1.ContainerPort{{Name: "secure", ContainerPort: 8443}}
	ns.Deploy(rig.App{Name: "web", Replicas: 1, Containers: []corev1.Container{ns.Server(), second}, EditService: func(s *corev1.Service) {
		s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "https", Port: 443, TargetPort: intstr.FromString("secure")})
		s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
	}})
	front := ns.Router("web", "--replicas=1")

	var service corev1.Service
	ns.Find(front.Name, &service)
	for _, ip := range service.Spec.ClusterIPs {
		for scheme, port := range map[string]string{"http": "80", "https": "443"} {
			rig.LosesNothing(t, ns.Load(scheme+"://"+net.JoinHostPort(ip, port), "-count=5").Stop())
		}
	}
	for right, want := range map[string]bool{"watch discovery.k8s.io endpointslices": true, "update discovery.k8s.io endpointslices": false, "list  pods": false, "get  secrets": false} {
		words := strings.Split(right, " ")
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + ns.Name + ":" + front.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: ns.Name, Verb: words[0], Group: words[1], Resource: words[2]},
		}}
		if rig.Check(t, ns.Client.Create(t.Context(), review)); review.Status.Allowed != want {
			t.Errorf("the router's right to %s is %t", right, !want)
		}
	}
}
