package route

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/drainstop/drainstop/internal/wire"
)

// entry is something in front of a Service.
type entry struct {
	kind wire.RouteKind
	name string
}

const gatewayGroup = "gateway.networking.k8s.io"

// OptionalKinds are those that a cluster may lack, each with its versions, best first.
var OptionalKinds = [][]schema.GroupVersionKind{
	versions(gatewayGroup, "HTTPRoute", "v1", "v1beta1"),
	versions(gatewayGroup, "GRPCRoute", "v1", "v1alpha2"),
	versions(gatewayGroup, "TLSRoute", "v1", "v1alpha3", "v1alpha2"),
	versions(gatewayGroup, "TCPRoute", "v1", "v1alpha2"),
	versions(gatewayGroup, "UDPRoute", "v1", "v1alpha2"),
	versions("route.openshift.io", "Route", "v1"),
	versions("elbv2.k8s.aws", "TargetGroupBinding", "v1beta1"),
}

func versions(group, kind string, names ...string) (all []schema.GroupVersionKind) {
	for _, version := range names {
		all = append(all, schema.GroupVersionKind{Group: group, Version: version, Kind: kind})
	}
	return all
}

// Cloud balancers take far longer to forget a pod than proxies in the cluster do.
var (
	cloudClasses     = []string{"alb", "gce", "gce-internal", "azure-application-gateway", "azure/application-gateway"}
	cloudControllers = []string{".k8s.aws/", "eks.amazonaws.com/", "networking.gke.io/", "k8s.io/ingress-gce", "azure/application-gateway", "alb.networking.azure.io/"}
)

// IsCloudClass reports whether an Ingress class has a name that a cloud gives its own.
func IsCloudClass(name string) bool { return slices.Contains(cloudClasses, name) }

func kindOf(controller string) wire.RouteKind {
	if slices.ContainsFunc(cloudControllers, func(part string) bool { return strings.Contains(controller, part) }) {
		return wire.RouteLoadBalancer
	}
	return wire.RouteIngress
}

// loadEntries returns what fronts the namespace's Services, by Service.
func loadEntries(ctx context.Context, reader client.Reader, namespace string) (map[string][]entry, error) {
	entries := map[string][]entry{}
	add := func(service string, e entry) {
		if i, found := slices.BinarySearchFunc(entries[service], e, func(a, b entry) int { return cmp.Compare(a.name, b.name) }); !found {
			entries[service] = slices.Insert(entries[service], i, e)
		}
	}
	if err := addIngresses(ctx, reader, namespace, add); err != nil {
		return nil, err
	}
	for _, kind := range OptionalKinds {
		objects, err := listOptional(ctx, reader, kind, namespace)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			var c custom
			if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &c) != nil {
				continue // its own controller couldn't route by it either
			}
			for _, b := range c.backends() {
				if cmp.Or(b.Kind, "Service") == "Service" && cmp.Or(b.Namespace, object.GetNamespace()) == namespace {
					add(b.Name, entry{c.kind(), strings.ToLower(kind[0].Kind) + "/" + object.GetName()})
				}
			}
		}
	}
	return entries, nil
}

func addIngresses(ctx context.Context, reader client.Reader, namespace string, add func(string, entry)) error {
	var ingresses networkingv1.IngressList
	if err := reader.List(ctx, &ingresses, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing Ingresses: %w", err)
	}
	for _, ingress := range ingresses.Items {
		name := ingress.Annotations["kubernetes.io/ingress.class"]
		if ingress.Spec.IngressClassName != nil {
			name = *ingress.Spec.IngressClassName
		}
		var class networkingv1.IngressClass
		if name != "" {
			_ = reader.Get(ctx, client.ObjectKey{Name: name}, &class) // a class needs no object
		}
		e := entry{kindOf(class.Spec.Controller), "ingress/" + ingress.Name}
		if IsCloudClass(name) || ingress.Annotations["ingress.kubernetes.io/url-map"] != "" {
			e.kind = wire.RouteLoadBalancer
		}
		backends := []*networkingv1.IngressBackend{ingress.Spec.DefaultBackend}
		for _, rule := range ingress.Spec.Rules {
			if rule.HTTP != nil {
				for _, path := range rule.HTTP.Paths {
					backends = append(backends, &path.Backend)
				}
			}
		}
		for _, b := range backends {
			if b != nil && b.Service != nil {
				add(b.Service.Name, e)
			}
		}
	}
	return nil
}

func listOptional(ctx context.Context, reader client.Reader, kind []schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	if kind[0].Group == gatewayGroup {
		namespace = "" // these may point into another namespace
	}
	for _, gvk := range kind {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		if err := reader.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err == nil {
			return list.Items, nil
		} else if !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("listing %ss: %w", gvk.Kind, err)
		}
	}
	return nil, nil
}

// custom has the fields of every optional kind that name a Service.
type custom struct {
	Spec struct {
		Rules []struct {
			BackendRefs []backend `json:"backendRefs"`
		} `json:"rules"`
		To                backend   `json:"to"`
		AlternateBackends []backend `json:"alternateBackends"`
		ServiceRef        backend   `json:"serviceRef"`
	} `json:"spec"`
	Status struct {
		Parents []struct {
			ControllerName string `json:"controllerName"`
		} `json:"parents"`
	} `json:"status"`
}

type backend struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

func (c custom) backends() []backend {
	all := append([]backend{c.Spec.To, c.Spec.ServiceRef}, c.Spec.AlternateBackends...)
	for _, rule := range c.Spec.Rules {
		all = append(all, rule.BackendRefs...)
	}
	return all
}

func (c custom) kind() wire.RouteKind {
	for _, parent := range c.Status.Parents {
		if kindOf(parent.ControllerName) == wire.RouteLoadBalancer {
			return wire.RouteLoadBalancer
		}
	}
	if c.Spec.ServiceRef.Name != "" {
		return wire.RouteLoadBalancer
	}
	return wire.RouteIngress
}
