package inject

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/policy"
)

// Skip is the reason why a pod gets no agent.
type Skip struct {
	Code    SkipCode
	Message string
}

// SkipCode names a reason. The codes are stable, and label a metric.
type SkipCode string

// The reasons.
const (
	SkipOptedOut     SkipCode = "opted-out"
	SkipWindows      SkipCode = "windows"
	SkipHostNetwork  SkipCode = "host-network"
	SkipHostPID      SkipCode = "host-pid"
	SkipZeroGrace    SkipCode = "zero-grace"
	SkipNoContainers SkipCode = "no-containers"
	SkipConflict     SkipCode = "conflict"
)

// Decide returns why a pod that has no agent can't be given one, or nil if it can.
func Decide(template *corev1.PodTemplateSpec, settings policy.Settings) *Skip {
	pod := &template.Spec
	switch choice, _ := policy.Choose(template.Labels); {
	case choice == policy.Disabled:
		return &Skip{SkipOptedOut, "it has the label " + policy.EnabledLabel + `: "false"`}
	case isWindows(pod):
		return &Skip{SkipWindows, "it runs on Windows, and the agent runs on Linux only"}
	case pod.HostNetwork:
		return &Skip{SkipHostNetwork, "it has hostNetwork, so its sockets can't be told from the node's"}
	case pod.HostPID:
		return &Skip{SkipHostPID, "it has hostPID, so its processes can't safely be told from the node's"}
	case gracePeriod(pod) <= 0:
		return &Skip{SkipZeroGrace, "its terminationGracePeriodSeconds is 0, which asks for no drain; raise it to have one"}
	case len(settings.Containers) == 0:
		return &Skip{SkipNoContainers, "it has no container that " + policy.SkipKey + " doesn't name"}
	case slices.ContainsFunc(pod.Volumes, IsOurVolume) || slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), IsInstaller):
		return &Skip{SkipConflict, "it has a volume or container with one of drainstop's names but no " + policy.InjectedKey +
			" annotation; rename it, or put the annotation back"}
	}
	return nil
}

func isWindows(pod *corev1.PodSpec) bool {
	const windows = string(corev1.Windows)
	if pod.OS != nil {
		return pod.OS.Name == corev1.Windows
	}
	if pod.NodeSelector[corev1.LabelOSStable] == windows || pod.NodeSelector["beta.kubernetes.io/os"] == windows {
		return true
	}
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil || pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	for _, term := range pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, e := range term.MatchExpressions {
			if e.Key == corev1.LabelOSStable && e.Operator == corev1.NodeSelectorOpIn && slices.Contains(e.Values, windows) {
				return true
			}
		}
	}
	return false
}
