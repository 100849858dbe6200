package inject

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/kube"
	"github.com/drainstop/drainstop/internal/policy"
)

// evictableKey lists the local volumes that don't keep the cluster autoscaler from
// removing the pod's node.
const evictableKey = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"

// record is what an injection changed. It is stored in users' manifests, so every later
// release must read it: fields are only ever added.
type record struct {
	// Grace is the grace period before injection, and Added is what was added to it.
	Grace      int64 `json:"grace"`
	GraceUnset bool  `json:"graceUnset,omitempty"`
	Added      int64 `json:"added"`
	// Hooks has the preStop hooks that the agent took the place of, by container.
	Hooks map[string]*corev1.LifecycleHandler `json:"hooks,omitempty"`
	// Probes names those that were given a grace period, as "container/liveness".
	Probes      []string `json:"probes,omitempty"`
	PullSecrets []string `json:"pullSecrets,omitempty"`
	// Reports is whether the agent was given a controller.
	Reports bool `json:"reports,omitempty"`
}

// Reports says whether a pod with these annotations has an agent that talks to a controller.
func Reports(annotations map[string]string) bool {
	var r record
	return Injected(annotations) && json.Unmarshal([]byte(annotations[policy.InjectedKey]), &r) == nil && r.Reports
}

func (r *record) replaceHook(c *corev1.Container, hook *corev1.LifecycleHandler) {
	if own := kube.PreStop(c); own != nil {
		if r.Hooks == nil {
			r.Hooks = map[string]*corev1.LifecycleHandler{}
		}
		r.Hooks[c.Name] = own
	}
	if c.Lifecycle == nil {
		c.Lifecycle = &corev1.Lifecycle{}
	}
	c.Lifecycle.PreStop = hook
}

func (r *record) save(template *corev1.PodTemplateSpec) {
	if template.Annotations == nil {
		template.Annotations = map[string]string{}
	}
	encoded, _ := json.Marshal(r) // a record holds nothing that can fail to encode
	template.Annotations[policy.InjectedKey] = string(encoded)
	template.Annotations[evictableKey] = strings.TrimPrefix(template.Annotations[evictableKey]+","+agentVolume, ",")
}

// Remove takes the agent out of the template, in place. What the user has changed
// since the injection stays as they have it.
func Remove(template *corev1.PodTemplateSpec) error {
	if !Injected(template.Annotations) {
		return nil
	}
	var r record
	if err := json.Unmarshal([]byte(template.Annotations[policy.InjectedKey]), &r); err != nil {
		return fmt.Errorf("%s has been edited and can't be read (%w), so the injection can't be undone; restore it, or start from the manifest as it was before injection",
			policy.InjectedKey, err)
	}
	pod := &template.Spec
	for i := range pod.Containers {
		c := &pod.Containers[i]
		c.VolumeMounts = without(c.VolumeMounts, IsOurMount)
		if isAgentHook(kube.PreStop(c)) {
			if c.Lifecycle.PreStop = r.Hooks[c.Name]; *c.Lifecycle == (corev1.Lifecycle{}) {
				c.Lifecycle = nil
			}
		}
	}
	for name, probe := range restartProbes(pod) {
		if grace := probe.TerminationGracePeriodSeconds; grace != nil && *grace == r.Grace && slices.Contains(r.Probes, name) {
			probe.TerminationGracePeriodSeconds = nil
		}
	}
	switch grace := gracePeriod(pod) - r.Added; {
	case grace == r.Grace && r.GraceUnset:
		pod.TerminationGracePeriodSeconds = nil
	case grace > 0:
		pod.TerminationGracePeriodSeconds = &grace
	}
	pod.InitContainers = without(pod.InitContainers, IsInstaller)
	pod.Volumes = without(pod.Volumes, IsOurVolume)
	pod.ImagePullSecrets = without(pod.ImagePullSecrets, func(s corev1.LocalObjectReference) bool { return slices.Contains(r.PullSecrets, s.Name) })
	removeAnnotations(template)
	return nil
}

func removeAnnotations(template *corev1.PodTemplateSpec) {
	others := without(strings.Split(template.Annotations[evictableKey], ","), func(name string) bool { return name == agentVolume })
	if template.Annotations[evictableKey] = strings.Join(others, ","); template.Annotations[evictableKey] == "" {
		delete(template.Annotations, evictableKey)
	}
	if delete(template.Annotations, policy.InjectedKey); len(template.Annotations) == 0 {
		template.Annotations = nil
	}
}

func without[T any](items []T, drop func(T) bool) []T {
	if items = slices.DeleteFunc(items, drop); len(items) == 0 {
		return nil
	}
	return items
}

// restartProbes yields the probes whose failure restarts a container.
func restartProbes(pod *corev1.PodSpec) iter.Seq2[string, *corev1.Probe] {
	return func(yield func(string, *corev1.Probe) bool) {
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			if c.LivenessProbe != nil && !yield(c.Name+"/liveness", c.LivenessProbe) ||
				c.StartupProbe != nil && !yield(c.Name+"/startup", c.StartupProbe) {
				return
			}
		}
	}
}
