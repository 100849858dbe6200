package router

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/drainstop/drainstop/internal/haproxy"
)

const (
	// resync is for what no event announces: a session's end, and a restart of HAProxy.
	resync = 500 * time.Millisecond
	// retry is shorter, because an HAProxy that has just started has no servers.
	retry = 50 * time.Millisecond
)

// Slices is the part of the API that a Manager uses, in one namespace.
type Slices interface {
	List(context.Context, metav1.ListOptions) (*discoveryv1.EndpointSliceList, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Manager runs beside HAProxy. It is not in the path of any traffic.
type Manager struct {
	Slices   Slices
	Service  string
	Family   discoveryv1.AddressType
	Backends []Backend
	HAProxy  haproxy.Client
	// PodUID goes in the status, so that the controller knows who answered.
	PodUID types.UID
	// MinWait and Timeout bound the drain of the router's own pod.
	MinWait, Timeout time.Duration
	Log              *slog.Logger

	// targets is nil until the slices have been read.
	targets atomic.Pointer[map[haproxy.ServerID]target]
}

// Run keeps HAProxy's servers in step and serves the status. When ctx ends it drains the
// router's pod, doing both all the while, and then returns.
func (m *Manager) Run(ctx context.Context, listener net.Listener) error {
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { m.follow(work) })

	drained := make(chan struct{})
	server := &http.Server{Handler: m.handler(drained), ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute}
	failed := make(chan error, 1)
	running.Go(func() { failed <- server.Serve(listener) })
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	m.drain(work)
	close(drained)
	closing, cancel := context.WithTimeout(work, time.Second)
	defer cancel()
	if err := server.Shutdown(closing); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// follow changes nothing before it has the slices, and keeps the last that it saw for as
// long as the API server is away.
func (m *Manager) follow(ctx context.Context) {
	changed := make(chan struct{}, 1)
	notify := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: m.listWatch(),
		ObjectType:    &discoveryv1.EndpointSlice{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { notify() },
			UpdateFunc: func(_, _ any) { notify() },
			DeleteFunc: func(any) { notify() },
		},
	})
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return
	}

	servers := &servers{haproxy: m.HAProxy, log: m.Log, terminating: map[haproxy.ServerID]time.Time{}}
	var lastLogged time.Time
	for ctx.Err() == nil {
		var all []*discoveryv1.EndpointSlice
		for _, object := range store.List() {
			all = append(all, object.(*discoveryv1.EndpointSlice))
		}
		targets := plan(all, m.Family, m.Backends)
		m.targets.Store(&targets)

		pause := resync
		if err := servers.apply(ctx, targets, time.Now()); err != nil && ctx.Err() == nil {
			if _, refused := errors.AsType[*haproxy.Refusal](err); !refused {
				pause = retry
			}
			if time.Since(lastLogged) > 10*time.Second {
				lastLogged = time.Now()
				m.Log.Warn("HAProxy is not in step with the endpoints; trying again", "error", err)
			}
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (m *Manager) listWatch() cache.ListerWatcher {
	selector := discoveryv1.LabelServiceName + "=" + m.Service
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			// A list from a lagging cache could put a drained server back in rotation.
			options.ResourceVersion = ""
			return m.Slices.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return m.Slices.Watch(ctx, options)
		},
	}, m.Slices)
}

// isOurs spares the servers of any backend that a user has added to the configuration.
func isOurs(server haproxy.Server) bool { return strings.HasPrefix(server.Backend, backendPrefix) }
