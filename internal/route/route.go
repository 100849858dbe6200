// Package route finds the ways in which traffic reaches a pod.
package route

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/drainstop/drainstop/internal/kube"
	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/internal/wire"
)

// Floors are how long after the delete a route with no witness counts as settled.
type Floors struct {
	ClusterIP    time.Duration
	Router       time.Duration
	Ingress      time.Duration
	LoadBalancer time.Duration
	NoController time.Duration
	// Headless is the TTL of the cluster's DNS records. In the controller's options, zero
	// means that it is looked up.
	Headless time.Duration
}

// DefaultFloors has the usual lag of each kind of route, with a margin. The TTL is the one
// that kubeadm gives CoreDNS.
var DefaultFloors = Floors{
	ClusterIP: 5 * time.Second, Router: 5 * time.Second, Ingress: 10 * time.Second, LoadBalancer: 30 * time.Second,
	NoController: wire.DefaultFloor, Headless: 30 * time.Second,
}

// Route is a route as it stands before any witness is heard: Unavailable or Unending.
type Route struct {
	wire.Route
	Service *corev1.Service
	// Canary is whether kube-proxy carries it, so that the canary can be its witness.
	Canary bool
}

// Namespace is the Services of one namespace, and what is in front of each.
type Namespace struct {
	services []corev1.Service
	entries  map[string][]entry
}

// Load reads a namespace. A kind that the cluster doesn't have is no error. The objects
// may be a cache's own, and must not be changed.
func Load(ctx context.Context, reader client.Reader, namespace string) (*Namespace, error) {
	var services corev1.ServiceList
	if err := reader.List(ctx, &services, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing Services: %w", err)
	}
	slices.SortFunc(services.Items, func(a, b corev1.Service) int { return cmp.Compare(a.Name, b.Name) })
	entries, err := loadEntries(ctx, reader, namespace)
	return &Namespace{services.Items, entries}, err
}

// Services returns those that select the pod, and those named in also, which are the
// ones whose endpoints have it whatever their selector says.
func (n *Namespace) Services(pod *corev1.Pod, also ...string) []*corev1.Service {
	var found []*corev1.Service
	for i := range n.services {
		s := &n.services[i]
		if kube.Selects(&s.Spec, pod.Labels) || s.Spec.Type != corev1.ServiceTypeExternalName && slices.Contains(also, s.Name) {
			found = append(found, s)
		}
	}
	return found
}

// Routes returns the routes through the given Services.
func (n *Namespace) Routes(pod *corev1.Pod, services []*corev1.Service, floors Floors) []Route {
	floorOf := map[wire.RouteKind]time.Duration{
		wire.RouteClusterIP: floors.ClusterIP, wire.RouteHeadless: floors.Headless,
		wire.RouteIngress: floors.Ingress, wire.RouteLoadBalancer: floors.LoadBalancer,
	}
	var routes []Route
	for _, s := range services {
		unending := neverStops(s)
		for _, e := range append(ownEntries(s), n.entries[s.Name]...) {
			r := Route{Service: s, Route: wire.Route{Kind: e.kind, Name: e.name, State: wire.Unavailable, Floor: wire.Duration(floorOf[e.kind])}}
			if unending != "" {
				r.State, r.Floor, r.Detail = wire.Unending, 0, unending
			} else if e.kind == wire.RouteClusterIP {
				r.Detail = bypassesKubeProxy(pod, s)
				r.Canary = r.Detail == ""
			}
			routes = append(routes, r)
		}
	}
	return routes
}

func ownEntries(s *corev1.Service) []entry {
	name := "service/" + s.Name
	entries := []entry{{wire.RouteClusterIP, name}}
	if kube.Headless(&s.Spec) {
		entries[0].kind = wire.RouteHeadless
	}
	if s.Spec.Type == corev1.ServiceTypeLoadBalancer {
		entries = append(entries, entry{wire.RouteLoadBalancer, "loadbalancer/" + s.Name})
	}
	// GKE writes this once a group exists. The annotation that asks for one is on every
	// Service there, used or not.
	if s.Annotations["cloud.google.com/neg-status"] != "" {
		entries = append(entries, entry{wire.RouteLoadBalancer, "neg/" + s.Name})
	}
	return entries
}

// neverStops says why a Service goes on sending to a terminating pod, if it does.
func neverStops(s *corev1.Service) string {
	switch hold, _ := policy.HoldOf(s.Labels); {
	case hold == policy.HoldReady:
		return "held ready"
	case hold == policy.NoHold && s.Spec.PublishNotReadyAddresses:
		return "publishNotReadyAddresses"
	}
	return ""
}

func bypassesKubeProxy(pod *corev1.Pod, s *corev1.Service) string {
	switch {
	case policy.MeshPorts(&pod.Spec) != nil || pod.Annotations[kube.AmbientAnnotation] == "enabled":
		return "the pod is in a mesh"
	case kube.OtherProxy(s.Labels):
		return "kube-proxy doesn't serve it"
	}
	return ""
}
