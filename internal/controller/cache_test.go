package controller

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/drainstop/drainstop/internal/inject"
	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/internal/wire"
)

// bulkyPod is an injected pod with two containers and the baggage of a real one.
func bulkyPod(n int) *corev1.Pod {
	name := fmt.Sprintf("checkout-7d9c6b5f4-%05d", n)
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: name, Labels: map[string]string{},
		Annotations:     map[string]string{policy.TimeoutKey: "90s", "checksum/config": strings.Repeat("c", 64)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "checkout-7d9c6b5f4"}},
		ManagedFields:   []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(strings.Repeat("f", 5000))}},
	}, Spec: corev1.PodSpec{NodeName: fmt.Sprint("node-", n%1000)}}
	status := corev1.PodStatus{PodIP: "10.0.0.1", PodIPs: []corev1.PodIP{{IP: "10.0.0.1"}}, Conditions: make([]corev1.PodCondition, 5)}
	for i := range 8 {
		template.Labels[fmt.Sprint("app.kubernetes.io/label-", i)] = name
	}
	for _, container := range []string{"app", "logs"} {
		c := corev1.Container{Name: container, Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}}
		for i := range 20 {
			c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: name})
		}
		template.Spec.Containers = append(template.Spec.Containers, c)
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container, ImageID: strings.Repeat("i", 120), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		})
	}
	inject.Pod(&template, inject.Options{Image: "agent", Controller: &wire.Controller{CA: [][]byte{make([]byte, 450)}}})
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec, Status: status}
}

func bulkyNode(n int) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", n), Labels: map[string]string{corev1.LabelOSStable: "linux"}}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.1.0.1"}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeDiskPressure}, {Type: corev1.NodeReady}}
	for i := range 50 {
		node.Labels[fmt.Sprint("example.com/label-", i)] = "value"
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{strings.Repeat("i", 200)}})
	}
	return node
}

func TestStripKeepsWhatIsRead(t *testing.T) {
	pod, node := bulkyPod(1), bulkyNode(1)
	_, _ = strip(pod)
	_, _ = strip(node)
	if c := pod.Spec.Containers[0]; c.Env != nil || c.Ports == nil || pod.ManagedFields != nil || pod.Annotations["checksum/config"] != "" ||
		!inject.Reports(pod.Annotations) || pod.Status.ContainerStatuses[1].State.Running == nil || pod.Spec.NodeName == "" {
		t.Errorf("got %v", pod)
	}
	if node.Status.Images != nil || len(node.Labels) != 1 || len(node.Status.Conditions) != 1 || node.Status.Addresses == nil {
		t.Errorf("got %v", node)
	}
	// An informer may transform an object twice.
	if again, _ := strip(pod.DeepCopy()); !reflect.DeepEqual(again, pod) {
		t.Errorf("stripping again gave %v", again)
	}
}

// BenchmarkCacheMemory reports the live heap of 1,000 nodes and 10,000 pods. It is not the
// size of the process, which also holds Services, slices and garbage.
func BenchmarkCacheMemory(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for name, transform := range map[string]cache.TransformFunc{"stripped": strip, "whole": func(o any) (any, error) { return o, nil }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				before, store := heap(), cache.NewStore(cache.MetaNamespaceKeyFunc)
				add := func(object any, err error) {
					if err != nil || store.Add(object) != nil {
						b.Fatal("an object was refused")
					}
				}
				for n := range 10_000 {
					// Decoding gives each object strings of its own, as the wire does.
					var pod corev1.Pod
					if data, err := bulkyPod(n).Marshal(); err != nil || pod.Unmarshal(data) != nil {
						b.Fatal("a pod can't be encoded")
					}
					if add(transform(&pod)); n < 1000 {
						add(transform(bulkyNode(n)))
					}
				}
				b.ReportMetric(heap()-before, "MiB")
				runtime.KeepAlive(store)
			}
		})
	}
}
