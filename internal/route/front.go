package route

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/wire"
)

// Front is a kind of proxy that can say whether it still sends to a pod.
type Front interface {
	// Witness is called several times a second for each draining pod, with the Services
	// that select it. It returns nothing if no such proxy fronts the pod.
	Witness(ctx context.Context, pod *corev1.Pod, services []*corev1.Service) []Testimony
}

// Testimony is one proxy's word on one pod.
type Testimony struct {
	// Name is the object that makes the route, such as "deployment/web-router".
	Name string
	// State is Replacing when the proxy has no other server. Whether a replacement is
	// coming is for the caller to find out.
	State wire.RouteState
	// Sessions counts those in use, not the proxy's idle pool.
	Sessions int
	Detail   string
}
