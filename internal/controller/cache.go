package controller

import (
	"maps"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/drainstop/drainstop/internal/install"
	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/internal/wire"
)

// cacheOptions confine the cache to what the controller reads. Cached objects are
// incomplete, so they may be patched but never updated, the Secret and the webhook
// configuration excepted.
func cacheOptions(opts Options) cache.Options {
	own := fields.OneTermEqualSelector("metadata.name", install.Name)
	whole := cache.TransformStripManagedFields()
	return cache.Options{
		DefaultTransform: strip,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: {Field: own, Transform: whole, Namespaces: map[string]cache.Config{opts.Namespace: {}}},
			&admissionv1.MutatingWebhookConfiguration{}: {Field: own, Transform: whole},
			&corev1.Endpoints{}:                         {Label: having(policy.HoldLabel)},
			&corev1.Event{}:                             {Label: having(wire.EventLabel)},
		},
	}
}

func having(label string) labels.Selector {
	requirement, err := labels.NewRequirement(label, selection.Exists, nil)
	if err != nil {
		panic(err)
	}
	return labels.NewSelector().Add(*requirement)
}

// strip drops what the controller never reads, before an object enters the cache.
func strip(in any) (any, error) {
	object, ok := in.(metav1.Object)
	if !ok {
		return in, nil
	}
	object.SetManagedFields(nil)
	if annotations := object.GetAnnotations(); annotations[corev1.LastAppliedConfigAnnotation] != "" {
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		object.SetAnnotations(annotations)
	}
	switch o := in.(type) {
	case *corev1.Pod:
		stripPod(o)
	case *corev1.Node:
		stripNode(o)
	}
	return in, nil
}

func stripPod(pod *corev1.Pod) {
	pod.Annotations = only(pod.Annotations, func(key string) bool {
		// Istio's ambient mode marks a meshed pod with nothing but an annotation.
		return strings.HasPrefix(key, policy.Prefix) || key == "ambient.istio.io/redirection"
	})
	spec, status := &pod.Spec, &pod.Status
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		}
	}
	*spec = corev1.PodSpec{
		InitContainers: spec.InitContainers, Containers: spec.Containers,
		NodeName: spec.NodeName, HostNetwork: spec.HostNetwork, Hostname: spec.Hostname, Subdomain: spec.Subdomain,
		TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds,
	}
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i, s := range statuses {
			statuses[i] = corev1.ContainerStatus{
				Name: s.Name, State: s.State, LastTerminationState: s.LastTerminationState, Ready: s.Ready, RestartCount: s.RestartCount,
			}
		}
	}
	*status = corev1.PodStatus{
		Phase: status.Phase, Reason: status.Reason, Conditions: status.Conditions, PodIP: status.PodIP, PodIPs: status.PodIPs,
		InitContainerStatuses: status.InitContainerStatuses, ContainerStatuses: status.ContainerStatuses,
	}
}

func stripNode(node *corev1.Node) {
	node.Annotations = nil
	node.Labels = only(node.Labels, func(key string) bool { return key == corev1.LabelOSStable })
	node.Spec = corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable}
	status := corev1.NodeStatus{Addresses: node.Status.Addresses}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			status.Conditions = []corev1.NodeCondition{c}
		}
	}
	node.Status = status
}

// only copies, because a map keeps its size when keys are deleted.
func only(m map[string]string, keep func(key string) bool) map[string]string {
	if maps.DeleteFunc(m, func(key, _ string) bool { return !keep(key) }); len(m) == 0 {
		return nil
	}
	return maps.Collect(maps.All(m))
}
