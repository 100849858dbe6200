package router

import (
	"bytes"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

// Manifests returns the router as YAML.
func (s *Spec) Manifests() ([]byte, error) {
	var documents [][]byte
	for _, object := range s.objects() {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, err
		}
		delete(fields, "status")
		document, err := yaml.Marshal(fields)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

func (s *Spec) objects() []runtime.Object {
	meta := metav1.ObjectMeta{Name: s.name(), Namespace: s.service.Namespace, Labels: s.labels()}
	kind := func(version fmt.Stringer, name string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: version.String(), Kind: name}
	}
	return []runtime.Object{
		&corev1.ServiceAccount{TypeMeta: kind(corev1.SchemeGroupVersion, "ServiceAccount"), ObjectMeta: meta},
		&rbacv1.Role{TypeMeta: kind(rbacv1.SchemeGroupVersion, "Role"), ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{discoveryv1.GroupName}, Resources: []string{"endpointslices"}, Verbs: []string{"list", "watch"}},
		}},
		&rbacv1.RoleBinding{
			TypeMeta: kind(rbacv1.SchemeGroupVersion, "RoleBinding"), ObjectMeta: meta,
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: meta.Name, Namespace: meta.Namespace}},
		},
		&appsv1.Deployment{TypeMeta: kind(appsv1.SchemeGroupVersion, "Deployment"), ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: &s.Replicas, Selector: s.selector(), Template: s.pod(),
			Strategy: appsv1.DeploymentStrategy{
				Type:          appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromInt32(1))},
			},
		}},
		&policyv1.PodDisruptionBudget{TypeMeta: kind(policyv1.SchemeGroupVersion, "PodDisruptionBudget"), ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: s.selector(), MaxUnavailable: new(intstr.FromInt32(1)), UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		}},
		&corev1.Service{TypeMeta: kind(corev1.SchemeGroupVersion, "Service"), ObjectMeta: meta, Spec: s.front()},
	}
}

func (s *Spec) labels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "drainstop-router", "app.kubernetes.io/instance": s.name(), ServiceLabel: s.service.Name}
}

func (s *Spec) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{ServiceLabel: s.service.Name}}
}

// front keeps the ports of the app's Service, and its limits on who may connect.
func (s *Spec) front() corev1.ServiceSpec {
	from := s.service.Spec
	spec := corev1.ServiceSpec{Type: s.Type, Selector: s.selector().MatchLabels, IPFamilies: from.IPFamilies, IPFamilyPolicy: from.IPFamilyPolicy}
	for _, p := range s.ports {
		spec.Ports = append(spec.Ports, corev1.ServicePort{
			Name: p.Name, Port: p.Port, Protocol: corev1.ProtocolTCP, AppProtocol: p.AppProtocol, TargetPort: intstr.FromString(p.containerName()),
		})
	}
	if s.Type != corev1.ServiceTypeClusterIP {
		spec.ExternalTrafficPolicy = from.ExternalTrafficPolicy
	}
	if s.Type == corev1.ServiceTypeLoadBalancer {
		spec.LoadBalancerSourceRanges, spec.LoadBalancerClass = from.LoadBalancerSourceRanges, from.LoadBalancerClass
	}
	return spec
}

// containerName lets the Service find the port in old and new pods alike, during a
// rollout that renumbers the listeners.
func (p port) containerName() string { return fmt.Sprintf("tcp-%d", p.Port) }
