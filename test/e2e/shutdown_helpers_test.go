//go:build long

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drainstop/drainstop/internal/kube"
	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/internal/record"
	"github.com/drainstop/drainstop/internal/wire"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

// spotGrace is what GKE gives ordinary pods on a spot node, and the chart's default.
const spotGrace = 15 * time.Second

// spotApp has one pod on a node that stays, and is given others on nodes that go.
type spotApp struct {
	*rig.Workload
	ns        *rig.Namespace
	endpoints *rig.EndpointWatch
	loads     []*rig.Task[tally.Result]
	// sum is of the loads that have been stopped.
	sum tally.Result
	// doomed is the latest of its pods on nodes that go.
	doomed *corev1.Pod
	made   int
}

func newSpotApp(ns *rig.Namespace, app rig.App) *spotApp {
	return &spotApp{Workload: ns.Deploy(app), ns: ns, endpoints: ns.WatchEndpoints(app.Name), sum: tally.Result{Errors: map[string]int{}}}
}

// plainApp is a server with no shutdown handling, unless args give it some.
func plainApp(ns *rig.Namespace, name string, args ...string) rig.App {
	return rig.App{Name: name, Replicas: 1, Containers: []corev1.Container{ns.Server(args...)}}
}

func withoutAgent(app rig.App) rig.App {
	app.EditPod = func(pod *corev1.PodTemplateSpec) { pod.Labels[policy.EnabledLabel] = "false" }
	return app
}

func (a *spotApp) load(url string, flags ...string) {
	a.loads = append(a.loads, a.ns.Load(url, flags...))
}

// loadQuickAndSlow sends POSTs of 100 ms and POSTs of 3 s, each as the flags say.
func (a *spotApp) loadQuickAndSlow(url string, flags ...string) {
	a.load(url+"?wait=100ms", flags...)
	a.load(url+"?wait=3s", flags...)
}

// result stops the clients, and sums up all that the app has had.
func (a *spotApp) result() tally.Result {
	sum := &a.sum
	for _, load := range a.loads {
		r := load.Stop()
		rig.Check(a.ns.T, a.ns.Client.Delete(a.ns.T.Context(), load.Pod))
		sum.Sent, sum.Lost, sum.Losses = sum.Sent+r.Sent, sum.Lost+r.Lost, append(sum.Losses, r.Losses...)
		for message, n := range r.Errors {
			sum.Errors[message] += n
		}
	}
	a.loads = nil
	return a.sum
}

// placeOn gives each app a new pod on a node, and waits until its Service sends to it.
func placeOn(node string, apps ...*spotApp) {
	for _, a := range apps {
		a.made++
		template := corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(a.Name, "-doomed-", a.made), Labels: rig.Pairs("app", a.Name), Annotations: a.Annotations},
			Spec:       corev1.PodSpec{Containers: a.Containers},
		}
		template = *template.DeepCopy()
		if a.EditPod != nil {
			a.EditPod(&template)
		}
		template.Spec.NodeName = node
		a.doomed = &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		a.ns.Create(a.doomed)
	}
	for _, a := range apps {
		a.doomed = awaitReadyPod(a.ns, a.doomed)
		a.endpoints.Await(a.doomed, rig.Published, rig.Published)
	}
}

// ended waits until the doomed pod's status shows its end.
func (a *spotApp) ended() rig.Life {
	a.ns.T.Helper()
	return awaitLife(a.ns, a.doomed, "to end", func(l rig.Life) bool { return kube.PodEnded(l.Pod) })
}

// keepBusy sends the doomed pod a request that it never finishes.
func (a *spotApp) keepBusy() {
	request := a.ns.Kube.CoreV1().Pods(a.ns.Name).ProxyGet("http", a.doomed.Name, "8080", "/", rig.Pairs("wait", "5m"))
	go func() { _, _ = request.DoRaw(a.ns.T.Context()) }()
}

// left returns when the doomed pod stopped being ready in a source.
func (a *spotApp) left(source rig.Source) (until time.Time) {
	a.ns.T.Helper()
	rig.Await(a.ns.T, a.doomed.Name+" to leave "+string(source), func() bool {
		_, until = a.endpoints.Span(source, a.doomed, rig.Published)
		return !until.IsZero()
	})
	return until
}

// wantDrained checks the verdict on the doomed pod, and logs its drain from zero.
func (a *spotApp) wantDrained(t testing.TB, zero time.Time, reason wire.Reason) wire.Report {
	t.Helper()
	life := a.ended()
	verdict := a.ns.Verdict(life.Pod)
	t.Logf("%s left its slices after %.2fs and its Endpoints after %.2fs: %s",
		life.Pod.Name, a.left(rig.IPv4Slices).Sub(zero).Seconds(), a.left(rig.Endpoints).Sub(zero).Seconds(), verdict.Summary())
	if verdict.Reason != reason || !slices.Contains([]wire.Verdict{wire.Clean, wire.Presumed, wire.Finished}, verdict.Verdict) {
		t.Errorf("want a good verdict with the reason %s:%s", reason, story(life, zero))
	}
	if life.Pod.DeletionTimestamp != nil {
		t.Errorf("%s was deleted", life.Pod.Name)
	}
	if events := a.ns.Records(life.Pod, record.Verdict); len(events) != 1 {
		t.Errorf("want one verdict on %s, got %v", life.Pod.Name, events)
	}
	return verdict
}

func story(life rig.Life, zero time.Time) string {
	var text strings.Builder
	for _, line := range life.Lines {
		fmt.Fprintf(&text, "\n%6.2fs %s: %s", line.At.Sub(zero).Seconds(), line.Container, line.Text)
	}
	return text.String()
}
