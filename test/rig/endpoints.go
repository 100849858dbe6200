package rig

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/drainstop/drainstop/test/tally"
)

// Source is a place where a Service's addresses are published.
type Source string

// The sources.
const (
	Endpoints  Source = "Endpoints"
	IPv4Slices Source = "IPv4"
	IPv6Slices Source = "IPv6"
)

// Standing is how a source lists a pod.
type Standing int

// The standings, each of which includes those before it.
const (
	Absent Standing = iota
	Listed
	StillServing
	Published
)

// EndpointWatch has every version of a Service's Endpoints and slices.
type EndpointWatch struct {
	ns      *Namespace
	service string

	mu       sync.Mutex
	objects  map[Source]map[string]map[types.UID]Standing
	versions map[Source][]endpointVersion
}

type endpointVersion struct {
	at   time.Time
	pods map[types.UID]Standing
}

// WatchEndpoints records a Service's endpoints until the test ends.
func (ns *Namespace) WatchEndpoints(service string) *EndpointWatch {
	ns.T.Helper()
	w := &EndpointWatch{ns: ns, service: service, objects: map[Source]map[string]map[types.UID]Standing{}, versions: map[Source][]endpointVersion{}}
	for list, selector := range map[client.ObjectList]client.ListOption{
		&corev1.EndpointsList{}:          client.MatchingFields{"metadata.name": service},
		&discoveryv1.EndpointSliceList{}: client.MatchingLabels{discoveryv1.LabelServiceName: service},
	} {
		// A watch from the very latest version needs a newer etcd than the lab has.
		watcher, err := ns.Client.Watch(ns.T.Context(), list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}, client.InNamespace(ns.Name), selector)
		Check(ns.T, err)
		go func() {
			for event := range watcher.ResultChan() {
				w.see(event)
			}
		}()
	}
	return w
}

func (w *EndpointWatch) see(event watch.Event) {
	var source Source
	pods := map[types.UID]Standing{}
	switch o := event.Object.(type) {
	case *corev1.Endpoints:
		source = Endpoints
		for _, subset := range o.Subsets {
			for _, a := range subset.NotReadyAddresses {
				pods[a.TargetRef.UID] = Listed
			}
			for _, a := range subset.Addresses {
				pods[a.TargetRef.UID] = Published
			}
		}
	case *discoveryv1.EndpointSlice:
		source = Source(o.AddressType)
		for _, e := range o.Endpoints {
			switch {
			case *e.Conditions.Ready:
				pods[e.TargetRef.UID] = Published
			case *e.Conditions.Serving:
				pods[e.TargetRef.UID] = StillServing
			default:
				pods[e.TargetRef.UID] = Listed
			}
		}
	default:
		return
	}
	if event.Type == watch.Deleted {
		clear(pods)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.objects[source] == nil {
		w.objects[source] = map[string]map[types.UID]Standing{}
	}
	w.objects[source][event.Object.(client.Object).GetName()] = pods
	all := map[types.UID]Standing{}
	for object := range maps.Values(w.objects[source]) {
		for uid, standing := range object {
			all[uid] = max(all[uid], standing)
		}
	}
	w.versions[source] = append(w.versions[source], endpointVersion{time.Now(), all})
}

// Now returns how a source lists a pod.
func (w *EndpointWatch) Now(source Source, pod *corev1.Pod) Standing {
	w.mu.Lock()
	defer w.mu.Unlock()
	if versions := w.versions[source]; len(versions) > 0 {
		return versions[len(versions)-1].pods[pod.UID]
	}
	return Absent
}

// Await waits until Endpoints and the IPv4 slices list a pod in the given ways.
func (w *EndpointWatch) Await(pod *corev1.Pod, endpoints, slices Standing) {
	w.ns.T.Helper()
	Await(w.ns.T, "service "+w.service+" to change for pod "+pod.Name, func() bool {
		return w.Now(Endpoints, pod) == endpoints && w.Now(IPv4Slices, pod) == slices
	})
}

// Span returns when a source first listed a pod with at least the given standing, and when it
// then first didn't. A time is zero until it has happened.
func (w *EndpointWatch) Span(source Source, pod *corev1.Pod, least Standing) (from, until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, version := range w.versions[source] {
		switch has := version.pods[pod.UID] >= least; {
		case has && from.IsZero():
			from = version.at
		case !has && !from.IsZero():
			return from, version.at
		}
	}
	return from, time.Time{}
}

// Versions counts the changes seen so far.
func (w *EndpointWatch) Versions() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(slices.Concat(slices.Collect(maps.Values(w.versions))...))
}

// Resolve starts looking up a name under the namespace's, such as "web" or "web-0.web".
func (ns *Namespace) Resolve(name string) *Task[[]tally.Answer] {
	ns.T.Helper()
	return StartTask[[]tally.Answer](ns, "resolve", name+"."+ns.Name+".svc.cluster.local.")
}
