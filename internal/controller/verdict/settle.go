package verdict

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/drain"
	"github.com/drainstop/drainstop/internal/inject"
	"github.com/drainstop/drainstop/internal/kube"
	"github.com/drainstop/drainstop/internal/record"
	"github.com/drainstop/drainstop/internal/wire"
)

// Start is how a pod stood when its termination began. The pod's last version doesn't say:
// once the containers have ended, the kubelet deletes it again, which moves its times.
type Start struct {
	kube.Termination
	// Running has the containers that were, each with its count of restarts.
	Running map[string]int32
	// Mode is the pod's when it ended.
	Mode wire.Mode
}

// StartOf reads the first version of a pod in which it is terminating.
func StartOf(pod *corev1.Pod) Start {
	return Start{Termination: kube.TerminationOf(pod), Running: running(pod)}
}

// running reads versions of a pod, oldest first.
func running(versions ...*corev1.Pod) map[string]int32 {
	restarts := map[string]int32{}
	for _, pod := range versions {
		for _, status := range pod.Status.ContainerStatuses {
			if status.State.Running != nil {
				restarts[status.Name] = status.RestartCount
			}
		}
	}
	return restarts
}

// Reports has the latest report that came over the network from each container's agent.
type Reports map[string]wire.Report

// advance keeps a report unless one of a later phase is there, and reports whether it did.
func (all Reports) advance(r wire.Report) bool {
	if record.Behind(r.Phase, all[r.Container].Phase) {
		return false
	}
	all[r.Container] = r
	return true
}

// Settle gives the verdict on a termination, from the last version of its pod. It is pure,
// and trusts nothing that an agent wrote. The caller fills in the Reason.
func Settle(pod *corev1.Pod, start Start, stored Reports) wire.Report {
	return tame(drain.Judge(gather(pod, start, stored)...), longestDrain(pod, start.Termination))
}

// gather returns what is known of each container that has an agent, and was running at the start.
func gather(pod *corev1.Pod, start Start, stored Reports) (containers []drain.Container) {
	longest := longestDrain(pod, start.Termination)
	for _, name := range withAgent(pod) {
		if died, ok := diedUndrained(kube.StatusOf(pod, name), start); ok {
			containers = append(containers, died)
		}
		state := stateOf(pod, name)
		c := drain.Container{Name: name, End: endOf(state), Mode: start.Mode}
		sent, heard := stored[name]
		if FromEarlierRun(sent, state) {
			sent, heard = wire.Report{}, false
		}
		// A status lags, so a container that had only just started shows by its end.
		endedSince := c.End != nil && !c.End.At.Before(start.Since)
		if _, ran := start.Running[name]; !heard && !endedSince && state.Running == nil && !ran {
			continue
		}

		var left *wire.Report
		if c.End != nil {
			left = wire.ParseMessage(state.Terminated.Message)
		}
		switch {
		case left != nil && left.Cause == wire.CauseRestart && !heard:
			continue // it was already being stopped for a restart, which has a verdict of its own
		case left != nil && left.Cause != wire.CauseRestart && check(*left) == nil && !record.Behind(left.Phase, sent.Phase):
			c.Report, c.Current = left, true
		case heard && check(sent) == nil:
			c.Report = &sent
		}
		if c.Report != nil {
			c.Report = new(tame(untilEnd(*c.Report, start, c.End), longest))
		}
		containers = append(containers, c)
	}
	return containers
}

// diedUndrained returns the run of a container that the termination began with, if another has
// taken its place. A kubelet that hasn't yet heard of a delete restarts a container that dies,
// and then drains the new one, which knows nothing of what the first one cut. A run that left a
// report was stopped by the kubelet, and has a verdict of its own.
func diedUndrained(status corev1.ContainerStatus, start Start) (drain.Container, bool) {
	restarts, ran := start.Running[status.Name]
	end := status.LastTerminationState.Terminated
	if !ran || status.RestartCount <= restarts || end == nil || wire.ParseMessage(end.Message) != nil {
		return drain.Container{}, false
	}
	return drain.Container{Name: status.Name, End: endOf(status.LastTerminationState), Mode: start.Mode}, true
}

// untilEnd adds, to the phase that a container's end cut short, the time since its last report.
func untilEnd(r wire.Report, start Start, end *drain.End) wire.Report {
	if end == nil {
		return r
	}
	// Both times are rounded down, so the drain lasted at least a second less than their difference.
	lasted := wire.Duration(end.At.Sub(start.Since) - time.Second)
	switch r.Phase {
	case wire.Detach:
		r.Detach = max(r.Detach, lasted)
	case wire.Finish:
		r.Finish = max(r.Finish, lasted-r.Detach)
	}
	return r
}

func withAgent(pod *corev1.Pod) (names []string) {
	for i := range pod.Spec.Containers {
		if c := &pod.Spec.Containers[i]; inject.HasAgent(c) {
			names = append(names, c.Name)
		}
	}
	return names
}

func stateOf(pod *corev1.Pod, container string) corev1.ContainerState {
	return kube.StatusOf(pod, container).State
}

// endOf returns nil for a container that the kubelet lost sight of. Its status then has a
// made-up exit code of 137.
func endOf(state corev1.ContainerState) *drain.End {
	t := state.Terminated
	if t == nil || t.Reason == "ContainerStatusUnknown" {
		return nil
	}
	return &drain.End{Code: t.ExitCode, OOM: t.Reason == "OOMKilled", At: t.FinishedAt.Time}
}

// Ended reports whether a terminating pod has nothing left that its verdict depends on.
func Ended(pod *corev1.Pod) bool {
	lives := func(name string) bool { return stateOf(pod, name).Terminated == nil }
	return kube.TerminationOf(pod).Going() && (kube.PodEnded(pod) || !slices.ContainsFunc(withAgent(pod), lives))
}
