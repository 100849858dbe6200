package hold

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/drainstop/drainstop/internal/policy"
)

// readBudget leaves time to answer within the webhook's timeout of 1 s.
const readBudget = 500 * time.Millisecond

// Handle never refuses a write. On any trouble, the write stays as Kubernetes made it.
func (c *cluster) Handle(ctx context.Context, request admission.Request) admission.Response {
	var response admission.Response
	var err error
	switch request.Kind.Kind {
	case "EndpointSlice":
		response, err = mutate(request, func(old, next *discoveryv1.EndpointSlice) error { return c.admitSlice(ctx, old, next) })
	case "Endpoints":
		response, err = mutate(request, func(old, next *corev1.Endpoints) error { return c.admitEndpoints(ctx, old, next) })
	default:
		var service corev1.Service
		err = json.Unmarshal(request.Object.Raw, &service)
		response = admission.Allowed("").WithWarnings(Warnings(&service, c.opts.Namespace)...)
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "leaving a write without its hold")
		failures.Inc()
		return admission.Allowed("")
	}
	return response
}

// mutate patches only what change changed, so fields that are newer than this program survive.
func mutate[T any](request admission.Request, change func(old, next *T) error) (admission.Response, error) {
	var old, next T
	if err := json.Unmarshal(request.Object.Raw, &next); err != nil {
		return admission.Response{}, err
	}
	if len(request.OldObject.Raw) > 0 {
		if err := json.Unmarshal(request.OldObject.Raw, &old); err != nil {
			return admission.Response{}, err
		}
	}
	before, err := json.Marshal(&next)
	if err != nil {
		return admission.Response{}, err
	}
	if err := change(&old, &next); err != nil {
		return admission.Response{}, err
	}
	after, err := json.Marshal(&next)
	return admission.PatchResponseFromRaw(before, after), err
}

// viewFor takes the hold from the object being written, whose labels are at least as new as
// the cached Service's. It returns nil when there is nothing to apply.
func (c *cluster) viewFor(ctx context.Context, written client.Object, service string) (*view, error) {
	if installed, err := c.installed(ctx); !installed || holdOf(written) == policy.NoHold || service == "" {
		return nil, err
	}
	v, err := c.view(ctx, client.ObjectKey{Namespace: written.GetNamespace(), Name: service})
	if v == nil || err != nil {
		return nil, err
	}
	v.hold = holdOf(written)
	return v, nil
}

func (c *cluster) admitSlice(ctx context.Context, old, next *discoveryv1.EndpointSlice) error {
	v, err := c.viewFor(ctx, next, serviceOf(next))
	if v != nil {
		v.holdSlice(old, next)
	}
	return err
}

func (c *cluster) admitEndpoints(ctx context.Context, old, next *corev1.Endpoints) error {
	v, err := c.viewFor(ctx, next, next.Name)
	if v == nil {
		return err
	}
	// The writer may know of a delete that the cache has yet to see.
	var doubtful []address
	present := readiness(flatten(next))
	for _, a := range differing(old, next) {
		_, stays := present[a.IP]
		leaving := v.hold == policy.HoldReady && !v.publishesAll() && a.ready && !stays
		returning := v.hold != policy.HoldReady && v.publishesAll() && !a.ready && stays && !v.onLostNode(a.NodeName)
		if leaving || returning {
			doubtful = append(doubtful, a)
		}
	}
	reading, cancel := context.WithTimeout(ctx, readBudget)
	defer cancel()
	for _, ref := range v.refresh(reading, doubtful) {
		v.presumeDeleted(ref)
	}
	v.holdEndpoints(old, next)
	return nil
}
