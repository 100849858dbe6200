package route

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"
)

const (
	web      = "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop, %s}, spec: {selector: {app: web}, %s}}"
	ingress  = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: in, namespace: shop}, spec: {ingressClassName: %s, rules: [{http: {paths: [{backend: {service: {name: web}}}]}}]}}"
	gateway  = "{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: gw, namespace: edge}, spec: {rules: [{backendRefs: [{name: web, %s}]}]}, status: {parents: [{controllerName: %s}]}}"
	viaProxy = "service/web 5s canary"
)

func TestRoutes(t *testing.T) {
	plain := fmt.Sprintf(web, "", "")
	floors := Floors{ClusterIP: 5 * time.Second, Headless: 7 * time.Second, Ingress: 10 * time.Second, LoadBalancer: 30 * time.Second}
	for name, c := range map[string]struct {
		objects []string
		sidecar string
		want    string
	}{
		"no Service":   {objects: []string{strings.Replace(plain, "app: web", "app: other", 1)}},
		"ClusterIP":    {objects: []string{plain}, want: viaProxy},
		"meshed":       {objects: []string{plain}, sidecar: "istio-proxy", want: "service/web 5s"},
		"headless":     {objects: []string{fmt.Sprintf(web, "", "clusterIP: None")}, want: "service/web 7s"},
		"LoadBalancer": {objects: []string{fmt.Sprintf(web, "", "type: LoadBalancer")}, want: viaProxy + ", loadbalancer/web 30s"},
		"NEG":          {objects: []string{fmt.Sprintf(web, "annotations: {cloud.google.com/neg-status: x}", "")}, want: viaProxy + ", neg/web 30s"},
		"held ready":   {objects: []string{fmt.Sprintf(web, "labels: {drainstop.dev/hold: ready}", "type: LoadBalancer")}, want: "service/web 0s, loadbalancer/web 0s"},
		"published":    {objects: []string{fmt.Sprintf(web, "", "publishNotReadyAddresses: true")}, want: "service/web 0s"},
		"published, withdrawn": {
			objects: []string{fmt.Sprintf(web, "labels: {drainstop.dev/hold: withdrawn}", "publishNotReadyAddresses: true")}, want: viaProxy,
		},
		"Ingress": {objects: []string{plain, fmt.Sprintf(ingress, "nginx")}, want: viaProxy + ", ingress/in 10s"},
		"cloud Ingress": {objects: []string{
			plain, fmt.Sprintf(ingress, "public"), "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: public}, spec: {controller: ingress.k8s.aws/alb}}",
		}, want: viaProxy + ", ingress/in 30s"},
		"Gateway from another namespace": {objects: []string{plain, fmt.Sprintf(gateway, "namespace: shop", "example.com/proxy")}, want: viaProxy + ", httproute/gw 10s"},
		"cloud Gateway":                  {objects: []string{plain, fmt.Sprintf(gateway, "namespace: shop", "networking.gke.io/gateway")}, want: viaProxy + ", httproute/gw 30s"},
		"another namespace's web":        {objects: []string{plain, fmt.Sprintf(gateway, "port: 80", "x")}, want: viaProxy},
		"OpenShift": {objects: []string{
			plain, "{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: r, namespace: shop}, spec: {to: {kind: Service, name: old}, alternateBackends: [{name: web}]}}",
		}, want: viaProxy + ", route/r 10s"},
		"TargetGroupBinding": {objects: []string{
			plain, "{apiVersion: elbv2.k8s.aws/v1beta1, kind: TargetGroupBinding, metadata: {name: t, namespace: shop}, spec: {serviceRef: {name: web}}}",
		}, want: viaProxy + ", targetgroupbinding/t 30s"},
	} {
		cluster := fake.NewClientBuilder()
		for _, text := range c.objects {
			var object unstructured.Unstructured
			if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
				t.Fatal(name, err)
			}
			cluster.WithObjects(&object)
		}
		namespace, err := Load(t.Context(), cluster.Build(), "shop")
		if err != nil {
			t.Fatal(name, err)
		}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}, {Name: c.sidecar}}},
		}
		var got []string
		for _, r := range namespace.Routes(pod, namespace.Services(pod), floors) {
			if got = append(got, fmt.Sprint(r.Name, " ", r.Floor)); r.Canary {
				got[len(got)-1] += " canary"
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
