package router

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/drainstop/drainstop/internal/route"
	"github.com/drainstop/drainstop/internal/wire"
)

// replacementLag is how long a workload gets to create a replacement. The time of the
// delete is known only to the second.
const replacementLag = 3 * time.Second

// LastResort is the word on a terminating pod that a proxy keeps in rotation for want of
// any other. It counts no sessions, because new ones would hold the pod to its deadline.
func LastResort(ctx context.Context, cache client.Reader, pod *corev1.Pod, services ...*corev1.Service) route.Testimony {
	replacing := route.Testimony{State: wire.Replacing, Detail: "no other server is ready yet"}
	if pod.DeletionTimestamp != nil {
		grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
		if time.Since(pod.DeletionTimestamp.Add(-grace)) < replacementLag {
			return replacing
		}
	}
	for _, service := range services {
		var pods corev1.PodList
		err := cache.List(ctx, &pods, client.InNamespace(pod.Namespace), client.MatchingLabels(service.Spec.Selector), client.UnsafeDisableDeepCopy)
		if err != nil || slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool {
			return p.DeletionTimestamp == nil && p.Status.Phase != corev1.PodFailed && p.Status.Phase != corev1.PodSucceeded
		}) {
			return replacing
		}
	}
	return route.Testimony{State: wire.Unending, Detail: "there is no other server, and none is coming"}
}
