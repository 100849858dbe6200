package router

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/drainstop/drainstop/internal/haproxy"
	"github.com/drainstop/drainstop/internal/route"
	"github.com/drainstop/drainstop/internal/wire"
)

// maxReplicas bounds the requests that one Service can make the controller send.
const maxReplicas = 200

// PodIndex is the name under which the cache must have IndexPod.
const PodIndex = "router"

// IndexPod finds a router's pods by the Service that they front.
func IndexPod(pod client.Object) []string {
	if service := pod.GetLabels()[ServiceLabel]; service != "" {
		return []string{service}
	}
	return nil
}

// Routers is the route.Front for drainstop's own routers.
//
// Anyone who can make a pod can label it a router, so a router is heard only about the
// pods of its own namespace. It is asked at the address that the kubelet gave its pod, on
// a fixed port and path, and none of its text is passed on.
type Routers struct {
	cache    client.Reader
	readings *readings
}

// NewRouters reads pods from a cache that has PodIndex.
func NewRouters(cache client.Reader) *Routers {
	return &Routers{cache: cache, readings: newReadings(StatusPort)}
}

// Witness implements route.Front.
func (r *Routers) Witness(ctx context.Context, pod *corev1.Pod, services []*corev1.Service) []route.Testimony {
	var all []route.Testimony
	for _, service := range services {
		var pods corev1.PodList
		err := r.cache.List(ctx, &pods, client.InNamespace(pod.Namespace), client.MatchingFields{PodIndex: service.Name}, client.UnsafeDisableDeepCopy)
		var replicas []*corev1.Pod
		for i := range pods.Items {
			// One that is unready or terminating can still have clients. One that has
			// ended has an address that may be someone else's by now.
			if p := &pods.Items[i]; p.Status.Phase == corev1.PodRunning {
				replicas = append(replicas, p)
			}
		}
		var t route.Testimony
		switch {
		case err != nil:
			t = route.Testimony{State: wire.Unavailable, Detail: "listing the router's pods: " + err.Error()}
		case len(replicas) == 0:
			continue
		case len(replicas) > maxReplicas:
			t = route.Testimony{State: wire.Unavailable, Detail: fmt.Sprintf("the router has more than %d pods", maxReplicas)}
		default:
			t = r.hear(ctx, replicas, pod)
		}
		t.Name = "deployment/" + service.Name + "-router"
		all = append(all, t)
	}
	return all
}

func (r *Routers) hear(ctx context.Context, replicas []*corev1.Pod, pod *corev1.Pod) route.Testimony {
	var words []route.Testimony
	for i, reading := range r.readings.of(ctx, replicas) {
		word := reading.testify(Addresses(pod))
		if word.Detail != "" {
			word.Detail = "pod/" + replicas[i].Name + " " + word.Detail
		}
		words = append(words, word)
	}
	return Join(words)
}

func (r reading) testify(addresses []netip.Addr) route.Testimony {
	if r.failure != "" {
		return route.Testimony{State: wire.Unavailable, Detail: r.failure}
	}
	if r.servers == nil {
		return route.Testimony{State: wire.Pending, Detail: "has yet to answer"}
	}
	var words []route.Testimony
	for _, address := range addresses {
		for _, s := range r.servers[address] {
			word := route.Testimony{State: wire.Confirmed, Sessions: min(max(s.Sessions, 0), 1<<20)}
			switch {
			case s.State == haproxy.Drain, s.State == haproxy.Maint:
			case s.LastResort:
				word = LastResort
			default:
				word.State, word.Detail = wire.Pending, "still has the pod in rotation"
			}
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		// Terminating endpoints are servers too, so this replica is behind and may add it yet.
		return route.Testimony{State: wire.Unavailable, Detail: "has no server for the pod"}
	}
	return Join(words)
}

// LastResort is the word on a terminating pod that a proxy keeps in rotation for want of
// any other. It counts no sessions, because new ones would hold the pod to its deadline.
var LastResort = route.Testimony{State: wire.Replacing, Detail: "has no other server"}

// Join makes one testimony of several: the least settled state, and all the sessions.
// Ties go by Detail, so that the same words in any order give the same result.
func Join(words []route.Testimony) route.Testimony {
	order := []wire.RouteState{wire.Confirmed, wire.Unavailable, wire.Pending, wire.Replacing}
	joined := route.Testimony{State: wire.Confirmed}
	for _, word := range words {
		joined.Sessions += word.Sessions
		if by := slices.Index(order, word.State) - slices.Index(order, joined.State); by > 0 || by == 0 && word.Detail < joined.Detail {
			joined.State, joined.Detail = word.State, word.Detail
		}
	}
	return joined
}

// Addresses returns a pod's address in each family.
func Addresses(pod *corev1.Pod) []netip.Addr {
	var all []netip.Addr
	for _, ip := range pod.Status.PodIPs {
		if address, err := netip.ParseAddr(ip.IP); err == nil {
			all = append(all, address)
		}
	}
	return all
}
