package controller

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/drainstop/drainstop/internal/route"
)

// optionalRefresh is how soon a CRD is noticed, once installed or removed.
const optionalRefresh = 15 * time.Second

// optionalCache is the cache, with the kinds that a cluster may lack. Without it, each
// drain would ask the API server about every absent kind.
type optionalCache struct {
	cache.Cache
	discovery discovery.ServerResourcesInterface
	log       logr.Logger
	// ready is closed after the first refresh. Until then a route could be overlooked.
	ready    chan struct{}
	once     sync.Once
	mu       sync.Mutex
	watching map[schema.GroupVersionKind]bool
}

func newOptionalCache(mgr manager.Manager) *optionalCache {
	return &optionalCache{
		Cache: mgr.GetCache(), discovery: discovery.NewDiscoveryClientForConfigOrDie(mgr.GetConfig()), log: mgr.GetLogger(),
		ready: make(chan struct{}), watching: map[schema.GroupVersionKind]bool{},
	}
}

func (c *optionalCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if custom, ok := list.(*unstructured.UnstructuredList); ok {
		select {
		case <-c.ready:
		case <-ctx.Done():
			return ctx.Err()
		}
		gvk := custom.GroupVersionKind()
		gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
		if !c.has(gvk) {
			return &meta.NoKindMatchError{GroupKind: gvk.GroupKind()}
		}
	}
	return c.Cache.List(ctx, list, opts...)
}

func (c *optionalCache) has(gvk schema.GroupVersionKind) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watching[gvk]
}

func (c *optionalCache) refresh(ctx context.Context) {
	defer c.once.Do(func() { close(c.ready) })
	served := map[schema.GroupVersion][]metav1.APIResource{}
	for _, kind := range route.OptionalKinds {
		found := false
		for _, gvk := range kind {
			resources, asked := served[gvk.GroupVersion()]
			if !asked {
				list, err := c.discovery.ServerResourcesForGroupVersion(gvk.GroupVersion().String())
				if err == nil {
					resources = list.APIResources
				} else if !apierrors.IsNotFound(err) {
					break // what was known stands
				}
				served[gvk.GroupVersion()] = resources
			}
			wanted := !found && slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Kind == gvk.Kind })
			if found = found || wanted; wanted != c.has(gvk) {
				c.watch(ctx, gvk, wanted)
			}
		}
	}
}

func (c *optionalCache) watch(ctx context.Context, gvk schema.GroupVersionKind, wanted bool) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(gvk)
	if wanted {
		if _, err := c.GetInformer(ctx, object); err != nil {
			c.log.Error(err, "routes of this kind are overlooked until it can be watched", "kind", gvk.String())
			return
		}
	}
	c.mu.Lock()
	c.watching[gvk] = wanted
	c.mu.Unlock()
	if !wanted {
		_ = c.RemoveInformer(ctx, object)
	}
}
