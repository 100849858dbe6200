package e2e

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/drainstop/drainstop/internal/kube"
	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

func setHold(service *corev1.Service, hold policy.Hold) {
	if hold != policy.NoHold {
		service.Labels = rig.Pairs(policy.HoldLabel, string(hold))
	}
}

// heldService makes a headless, dual-stack Service of the pods labelled app, and watches it.
func heldService(ns *rig.Namespace, name, app string, hold policy.Hold, publishNotReady bool) *rig.EndpointWatch {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{
		Selector: rig.Pairs("app", app), ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: publishNotReady,
		IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack),
		Ports:          []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http")}},
	}}
	setHold(service, hold)
	ns.Create(service)
	return ns.WatchEndpoints(name)
}

// namedPod is a pod with the DNS name name.subdomain, as in a StatefulSet.
func namedPod(name, subdomain, app string, containers ...corev1.Container) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: rig.Pairs("app", app)},
		Spec:       corev1.PodSpec{Hostname: name, Subdomain: subdomain, Containers: containers},
	}
}

// neverReady is a container that runs, and looks as if it were still starting.
func neverReady(ns *rig.Namespace, args ...string) corev1.Container {
	c := ns.Server(args...)
	c.ReadinessProbe.InitialDelaySeconds = 3600
	return c
}

// slowToStop is a container that fails its probe at SIGTERM, and exits after linger.
func slowToStop(ns *rig.Namespace, linger time.Duration) corev1.Container {
	c := ns.Server("-unready-on-term", "-linger", linger.String())
	c.ReadinessProbe.FailureThreshold = 1
	return c
}

// awaitLife waits until done is true of the pod, and returns its life.
func awaitLife(ns *rig.Namespace, pod *corev1.Pod, what string, done func(rig.Life) bool) rig.Life {
	ns.T.Helper()
	var life rig.Life
	rig.Await(ns.T, "pod "+pod.Name+" "+what, func() bool {
		lives := ns.Lives(pod.Labels["app"])
		i := slices.IndexFunc(lives, func(l rig.Life) bool { return l.Pod.UID == pod.UID })
		if i >= 0 {
			life = lives[i]
		}
		return i >= 0 && done(life)
	})
	return life
}

func awaitReadyPod(ns *rig.Namespace, pod *corev1.Pod) *corev1.Pod {
	ns.T.Helper()
	return awaitLife(ns, pod, "to be ready", func(l rig.Life) bool { return kube.PodReady(l.Pod) }).Pod
}

// leftDNS returns when ip first stopped being among the answers, or zero.
func leftDNS(answers []tally.Answer, ip string) time.Time {
	seen := false
	for _, answer := range answers {
		has := slices.Contains(answer.IPs, ip)
		if seen && !has {
			return answer.At
		}
		seen = seen || has
	}
	return time.Time{}
}
