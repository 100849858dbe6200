//go:build long

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/internal/wire"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/scene"
	"github.com/drainstop/drainstop/test/tally"
)

func TestTruthOfEnds(t *testing.T) {
	t.Parallel()
	checkTruths(t, truth{
		name:    "Node ignores SIGTERM",
		scene:   scene.Scene{App: scene.DeafNode, Clients: briefRequests, Timeout: briefTimeout, Grace: 2 * time.Second},
		verdict: wire.Killed, cause: wire.CauseGrace, event: corev1.EventTypeWarning,
		advice: []string{"PID 1", "tini"}, wrongAdvice: []string{adviceGrace, adviceTimeout},
	}, truth{
		name:    "Node dies of SIGTERM when idle",
		scene:   scene.Scene{App: scene.Node, Clients: briefRequests},
		verdict: wire.Clean, cause: wire.CauseIdle, event: corev1.EventTypeNormal,
	}, truth{
		name:    "Puma exits with 1 when idle",
		scene:   scene.Scene{App: scene.Puma, Clients: briefRequests},
		verdict: wire.Presumed, cause: wire.CauseExit, event: corev1.EventTypeNormal, advice: []string{"Ruby", "tini"},
	}, truth{
		name:  "out of memory after the release",
		scene: scene.Scene{App: scene.GracefulGo.With("greedy", "-exhaust-on-term"), Clients: endlessRequests, Timeout: briefTimeout},
		loses: true, verdict: wire.Killed, cause: wire.CauseOOM, event: corev1.EventTypeWarning, advice: []string{"memory limit"},
	}, truth{
		name:  "out of memory in the drain",
		scene: scene.Scene{App: scene.Go, Clients: endlessRequests, Fault: scene.OutOfMemory},
		loses: true, verdict: wire.Interrupted, cause: wire.CauseOOM, event: corev1.EventTypeWarning, advice: []string{"memory limit"},
	}, truth{
		name:    "own hook runs to its end",
		scene:   scene.Scene{App: scene.GracefulGo, Hook: 6 * time.Second, Timeout: 4 * time.Second, Grace: 15 * time.Second},
		verdict: wire.Clean, cause: wire.CauseIdle, event: corev1.EventTypeNormal,
	},
		// The hook's end races with the deadline, so one stop isn't enough to show a wrong verdict.
		hookKilled, hookKilled, hookKilled, hookKilled)
}

// The spare node is cut off from the API server, so this test doesn't run in parallel.
func TestTruthOfACrashThatTheKubeletRestarts(t *testing.T) {
	rig.NeedLab(t)
	ns := byWebhook.namespace(t)
	app := oneContainer(1, ns.Server())
	app.EditPod = func(pod *corev1.PodTemplateSpec) { rig.OnSpareNode(&pod.Spec) }
	web := ns.Deploy(app)
	pod := web.Pods()[0]
	client := &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	post := func(path string) error {
		return tally.Post(client, "http://"+net.JoinHostPort(pod.Status.PodIP, fmt.Sprint(rig.Port))+path)
	}
	deafen := func(change string) {
		rig.Lab(t, "on", rig.SpareNode, "iptables", "-w", change, "INPUT", "!", "-i", "lo", "-p", "tcp", "--sport", "6443", "-j", "DROP")
		// A write that only hung would show the crash once it got through.
		rig.Lab(t, "on", rig.SpareNode, "iptables", "-w", change, "OUTPUT", "-p", "tcp", "--dport", "6443", "-j", "REJECT", "--reject-with", "tcp-reset")
	}

	func() {
		deafen("-I")
		defer deafen("-D")
		inFlight := make(chan error, 1)
		go func() { inFlight <- post("/?wait=15s") }()
		web.Delete(pod)
		_ = post("/crash") // its answer is empty
		if <-inFlight == nil {
			t.Fatal("the crash cut nothing")
		}
		rig.Await(t, "the kubelet to restart the app", func() bool { return post("/") == nil })
		time.Sleep(2 * time.Second) // for it to replace the status that it couldn't write
	}()

	r := ns.Verdict(pod)
	t.Log(r.Summary())
	if r.Verdict != wire.Interrupted || len(r.Exits) != 2 || r.Exits[0].Code != 7 {
		t.Error("want interrupted, with the ends of both runs")
	}
}

func TestTruthWithoutController(t *testing.T) {
	t.Parallel()
	checkTruths(t, truth{
		name:  "timeout",
		scene: scene.Scene{App: scene.Go, Clients: endlessRequests, Timeout: briefTimeout, Annotations: briefFloor, Fault: scene.NeverReachesController},
		loses: true, cut: 10, verdict: wire.Deadline, cause: wire.CauseTimeout, event: corev1.EventTypeWarning, advice: []string{adviceTimeout},
	}, truth{
		name:    "all is well",
		scene:   scene.Scene{App: scene.Go, Clients: briefRequests, Annotations: briefFloor, Fault: scene.NeverReachesController},
		verdict: wire.Clean, cause: wire.CauseIdle, event: corev1.EventTypeNormal,
	})
}

func TestTruthOfArrivals(t *testing.T) {
	t.Parallel()
	lagging := func(lag time.Duration) scene.Clients {
		clients := steadyArrivals
		clients.Lag = lag
		return clients
	}
	checkTruths(t, truth{
		name:  "pod of a DaemonSet",
		scene: scene.Scene{App: scene.Go, Clients: steadyArrivals, Shape: scene.DaemonSet, Timeout: briefTimeout},
		loses: true, verdict: wire.Deadline, cause: wire.CauseRouted, event: corev1.EventTypeWarning,
		advice: []string{"keep another pod ready"}, wrongAdvice: []string{adviceTimeout},
	}, truth{
		name:  "peers that never stop",
		scene: scene.Scene{App: scene.Go, Clients: lagging(time.Minute), Shape: scene.WithPeers, Timeout: briefTimeout},
		loses: true, verdict: wire.Deadline, cause: wire.CauseRouted, event: corev1.EventTypeWarning, advice: []string{"still arriving"},
	}, truth{
		name:    "peers that stop late",
		scene:   scene.Scene{App: scene.Go, Clients: lagging(6 * time.Second), Shape: scene.WithPeers},
		verdict: wire.Presumed, cause: wire.CauseRouted, event: corev1.EventTypeNormal, advice: []string{"until it exits"},
	})
}

func TestTruthOfAWorkersStatus(t *testing.T) {
	t.Parallel()
	ns := byWebhook.namespace(t)
	ns.Create(namedPod("worker", "", "worker", scripted(t, "app", "true")))
	rig.Await(t, "the worker to start", func() bool {
		lives := ns.Lives("worker")
		return len(lives) > 0 && lives[0].Pod.Status.Phase == corev1.PodRunning
	})
	wantIn(t, rig.Drainstop(t, nil, "status", "-n", ns.Name), "Pod/worker  not protected, 1 of 1 with the agent", "all-clear")
}

func TestTruthOfPausedStreams(t *testing.T) {
	t.Parallel()
	paused := scene.Clients{Burst: 2, Length: 12 * time.Second, Paused: true}
	checkTruths(t, truth{
		name:  "cut",
		scene: scene.Scene{App: scene.Go, Clients: paused},
		loses: true, verdict: wire.Presumed, cause: wire.CauseIdle, event: corev1.EventTypeNormal, advice: []string{policy.WaitForKey + ": connections"},
	}, truth{
		name:    "with the advice taken",
		scene:   scene.Scene{App: scene.Go, Clients: paused, Annotations: []string{policy.WaitForKey, "connections"}},
		verdict: wire.Clean, cause: wire.CauseIdle, event: corev1.EventTypeNormal,
	})
}

func TestTruthOfGracefulServers(t *testing.T) {
	t.Parallel()
	for _, app := range []scene.App{scene.Puma, scene.Caddy, scene.GracefulGRPC} {
		checkTruths(t, finishesOverlong(app), finishesPooled(app))
	}
	checkTruths(t, finishesOverlong(scene.GracefulNode), truth{
		name:  "Node cuts its requests",
		scene: scene.Scene{App: scene.Node, Clients: scene.Clients{Burst: 14, Length: overlongRequests.Length}, Timeout: briefTimeout},
		loses: true, cut: 14, verdict: wire.Deadline, cause: wire.CauseTimeout, event: corev1.EventTypeWarning, advice: []string{adviceTimeout},
	})
}

func TestTruthOfAdvice(t *testing.T) {
	t.Parallel()
	checkTruths(t, truth{
		name:  "gRPC",
		scene: scene.Scene{App: scene.GRPC, Clients: pooledRequests},
		loses: true, verdict: wire.Deadline, cause: wire.CauseHandover, event: corev1.EventTypeWarning,
		advice: []string{"GOAWAY"}, wrongAdvice: []string{adviceClose, adviceTimeout},
	}, truth{
		name:  "Redis",
		scene: scene.Scene{App: scene.Redis, Clients: endlessRequests, Timeout: briefTimeout},
		loses: true, cut: 10, verdict: wire.Deadline, cause: wire.CauseTimeout, event: corev1.EventTypeWarning,
		advice: []string{"end each session"}, wrongAdvice: []string{adviceClose},
	}, truth{
		name:  "short delete",
		scene: scene.Scene{App: scene.Go, Clients: endlessRequests, DeleteGrace: 9 * time.Second},
		loses: true, cut: 10, verdict: wire.Deadline, cause: wire.CauseTimeout, event: corev1.EventTypeWarning,
		advice: []string{"--grace-period"}, wrongAdvice: []string{adviceTimeout},
	}, truth{
		name:  "kill in a short delete",
		scene: scene.Scene{App: scene.GracefulGo, Clients: endlessRequests, DeleteGrace: 9 * time.Second},
		loses: true, cut: 10, verdict: wire.Killed, cause: wire.CauseGrace, event: corev1.EventTypeWarning,
		advice: []string{"--grace-period"}, wrongAdvice: []string{adviceTimeout, adviceGrace},
	})
}
