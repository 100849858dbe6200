// Package e2e tests drainstop on a real cluster. Tests with the build tag "long" take
// too long for every run.
package e2e

import (
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/internal/wire"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

// A way is how a test's pods get the agent.
type way string

const (
	control   way = "control"
	byInject  way = "inject"
	byWebhook way = "webhook"
)

// namespace returns one in which deploy gives pods the agent in this way.
func (w way) namespace(t *testing.T, labels ...string) *rig.Namespace {
	t.Helper()
	if w == byWebhook {
		rig.Controller(t)
		labels = append(labels, policy.EnabledLabel, "true")
	}
	return rig.New(t, labels...)
}

// deploy gives an agent with no controller a min-wait that covers kube-proxy.
func (w way) deploy(ns *rig.Namespace, app rig.App) *rig.Workload {
	ns.T.Helper()
	if app.Inject = w == byInject; app.Inject {
		annotations := rig.Pairs(policy.MinWaitKey, "3s")
		maps.Copy(annotations, app.Annotations)
		app.Annotations = annotations
	}
	return ns.Deploy(app)
}

// compareWays runs a scenario in each way, and as a control that must lose.
func compareWays(t *testing.T, scenario func(*testing.T, way) tally.Result, ways ...way) {
	t.Helper()
	for _, w := range append(ways, control) {
		t.Run(string(w), func(t *testing.T) {
			t.Parallel()
			w.judge(t, scenario(t, w))
		})
	}
}

// compareWaysTogether is compareWays by way of rig.Together.
func compareWaysTogether(t *testing.T, scenario func(*testing.T, way) tally.Result, ways ...way) {
	subtests := map[string]func(*testing.T){}
	for _, w := range append(ways, control) {
		subtests[string(w)] = func(t *testing.T) { w.judge(t, scenario(t, w)) }
	}
	rig.Together(t, subtests)
}

func (w way) judge(t *testing.T, result tally.Result) {
	t.Helper()
	if w == control {
		rig.Loses(t, result)
	} else {
		rig.LosesNothing(t, result)
	}
}

// disruption is a workload, its load, and what is done to it.
type disruption struct {
	app func(*rig.Namespace) rig.App
	// url has ADDRESS for the Service's.
	url   string
	flags []string
	// act is a rolling restart if nil.
	act func(*rig.Workload)
	// verdict is a pattern for what each drained pod's log must say. Empty means clean.
	verdict string
}

func (d disruption) run(t *testing.T, w way) tally.Result {
	t.Helper()
	ns := w.namespace(t, "pod-security.kubernetes.io/enforce", "restricted")
	workload := w.deploy(ns, d.app(ns))
	load := ns.Load(strings.Replace(d.url, "ADDRESS", workload.Address, 1), d.flags...)
	time.Sleep(time.Second) // so that requests are in flight
	if d.act == nil {
		t.Logf("the rollout took %s", workload.Restart().Round(100*time.Millisecond))
	} else {
		d.act(workload)
	}
	result := load.Stop()
	if w != control {
		if d.verdict == "" {
			d.verdict = "verdict=" + string(wire.Clean)
		}
		for _, life := range workload.Ended() {
			if line := verdictOf(t, life); !regexp.MustCompile(d.verdict).MatchString(line.Text) {
				t.Errorf("pod %s: want %s in %q", life.Pod.Name, d.verdict, line.Text)
			}
		}
		if events := ns.Events("FailedPreStopHook"); len(events) > 0 {
			t.Errorf("FailedPreStopHook on pod %s", events[0].InvolvedObject.Name)
		}
	}
	return result
}

// verdictOf returns the one line of a pod's log that gives its verdict.
func verdictOf(t *testing.T, life rig.Life) rig.Line {
	t.Helper()
	lines := life.Find("drainstop: release: verdict=")
	if len(lines) != 1 {
		t.Fatalf("pod %s logged %d verdicts, want 1", life.Pod.Name, len(lines))
	}
	return lines[0]
}

// awaitLine waits for a line in the log of the first pod that an app had.
func awaitLine(ns *rig.Namespace, app, text string) rig.Line {
	ns.T.Helper()
	rig.Await(ns.T, "the line "+text, func() bool { return len(ns.Lives(app)[0].Find(text)) > 0 })
	return ns.Lives(app)[0].Find(text)[0]
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %q", part, text)
		}
	}
}

func oneContainer(replicas int32, c corev1.Container, annotations ...string) rig.App {
	return rig.App{Name: "web", Replicas: replicas, Containers: []corev1.Container{c}, Annotations: rig.Pairs(annotations...)}
}
