package canary

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/drainstop/drainstop/internal/kube"
)

// Kube is the Cluster for a replica of the controller. Each replica has a Service of its
// own, which its pod owns, so the Service goes when the pod does.
type Kube struct {
	// Client's reads are cached, and Live's aren't.
	Client client.Client
	Live   client.Reader
	Pod    client.ObjectKey
	PodUID types.UID
	PodIPs []netip.Addr
	*Planes
	*Relists
}

func (k Kube) name() string { return "canary-" + string(k.PodUID) }

func (k Kube) meta(name string, labels map[string]string) metav1.ObjectMeta {
	labels["app.kubernetes.io/name"] = "drainstop-canary"
	return metav1.ObjectMeta{
		Namespace: k.Pod.Namespace, Name: name, Labels: labels,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: k.Pod.Name, UID: k.PodUID}},
	}
}

func familyOf(addr netip.Addr) corev1.IPFamily {
	if addr.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

func (k Kube) slice(addr netip.Addr) *discoveryv1.EndpointSlice {
	family := string(familyOf(addr))
	labels := map[string]string{discoveryv1.LabelServiceName: k.name(), discoveryv1.LabelManagedBy: "drainstop.dev"}
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  k.meta(k.name()+"-"+strings.ToLower(family), labels),
		AddressType: discoveryv1.AddressType(family),
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{addr.String()}}},
	}
}

// ensure makes an object unless it exists, and reads it either way.
func (k Kube) ensure(ctx context.Context, object client.Object) error {
	if k.Live.Get(ctx, client.ObjectKeyFromObject(object), object) == nil {
		return nil
	}
	return k.Client.Create(ctx, object)
}

// Prepare implements Cluster.
func (k Kube) Prepare(ctx context.Context) (nodePort, current uint16, err error) {
	service := &corev1.Service{ObjectMeta: k.meta(k.name(), map[string]string{}), Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeNodePort, IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack), Ports: []corev1.ServicePort{{Port: 1}},
	}}
	if err := k.ensure(ctx, service); err != nil {
		return 0, 0, err
	}
	for _, addr := range k.PodIPs {
		slice := k.slice(addr)
		if err := k.ensure(ctx, slice); err != nil {
			return 0, 0, err
		}
		if len(slice.Ports) > 0 && slice.Ports[0].Port != nil {
			current = uint16(*slice.Ports[0].Port)
		}
	}
	return uint16(service.Spec.Ports[0].NodePort), current, nil
}

// Point implements Cluster. It writes the address too: a pod whose node has rebooted keeps its
// UID, and so its Service, but has a new one.
func (k Kube) Point(ctx context.Context, port uint16) error {
	for _, addr := range k.PodIPs {
		patch := fmt.Appendf(nil, `{"endpoints":[{"addresses":["%s"]}],"ports":[{"name":"","port":%d}]}`, addr, port)
		if err := k.Client.Patch(ctx, k.slice(addr), client.RawPatch(types.MergePatchType, patch)); err != nil {
			return err
		}
	}
	return nil
}

// MayRunIPVS implements Cluster. kube-proxy tells its mode only to its own node. But IPVS mode
// needs a part of the kernel that shows in every pod, and nodes are taken to be alike.
func (Kube) MayRunIPVS() bool {
	_, err := os.Stat("/proc/net/ip_vs")
	return !errors.Is(err, os.ErrNotExist)
}

// Targets implements Cluster.
func (k Kube) Targets(ctx context.Context) ([]Target, error) {
	var nodes corev1.NodeList
	if err := k.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	targets := make([]Target, 0, len(nodes.Items)*len(k.PodIPs))
	for i := range nodes.Items {
		node := &nodes.Items[i]
		if kube.NodeLost(node) {
			continue
		}
		for _, own := range k.PodIPs {
			target := Target{Node: node.Name, Family: familyOf(own)}
			for _, a := range slices.Backward(node.Status.Addresses) {
				if addr, err := netip.ParseAddr(a.Address); err == nil && a.Type == corev1.NodeInternalIP && familyOf(addr) == target.Family {
					target.Addr = addr
				}
			}
			targets = append(targets, target)
		}
	}
	return targets, nil
}
