package router

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/drainstop/drainstop/internal/haproxy/haproxytest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func defaults() Options {
	return Options{Type: corev1.ServiceTypeClusterIP, Image: "drainstop", HAProxyImage: "haproxy", Replicas: 2, Timeout: time.Minute}
}

func webService() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "shop"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "web"}, Ports: []corev1.ServicePort{{Name: "http", Port: 80}}},
	}
}

// The conditions that an endpoint goes through.
var (
	ready   = discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)}
	unready = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false), Terminating: new(false)}
	leaving = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}
	stopped = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false), Terminating: new(true)}
)

func sliceOf(pod string, address netip.AddrPort, conditions discoveryv1.EndpointConditions) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: pod, ResourceVersion: "1"},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(address.Port()))}},
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{address.Addr().String()}, Conditions: conditions, TargetRef: &corev1.ObjectReference{Name: pod}}},
	}
}

// fakeAPI has a slice for each app, and can be away.
type fakeAPI struct {
	mu      sync.Mutex
	slices  map[string]*discoveryv1.EndpointSlice
	watcher *watch.RaceFreeFakeWatcher
	away    bool
}

func (*fakeAPI) IsWatchListSemanticsUnSupported() bool { return true }

func (f *fakeAPI) List(context.Context, metav1.ListOptions) (*discoveryv1.EndpointSliceList, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.away {
		return nil, errors.New("away")
	}
	f.watcher = watch.NewRaceFreeFake()
	list := &discoveryv1.EndpointSliceList{}
	for _, slice := range f.slices {
		list.Items = append(list.Items, *slice)
	}
	return list, nil
}

func (f *fakeAPI) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.away || f.watcher.IsStopped() {
		return nil, errors.New("away")
	}
	return f.watcher, nil
}

func (f *fakeAPI) set(app *haproxytest.App, conditions discoveryv1.EndpointConditions) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.slices[app.Name] = sliceOf(app.Name, app.Address, conditions)
	f.watcher.Modify(f.slices[app.Name])
}

func (f *fakeAPI) remove(app *haproxytest.App) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watcher.Delete(f.slices[app.Name])
	delete(f.slices, app.Name)
}

func (f *fakeAPI) setAway(away bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.away = away
	f.watcher.Stop()
}

// local is a router's pod on loopback: the real configuration, HAProxy and manager.
type local struct {
	*haproxytest.Process
	api                    *fakeAPI
	front, metrics, status netip.AddrPort
	manager                *Manager
	// terminate is the SIGTERM, and exited is closed when the manager has returned.
	terminate func()
	exited    chan struct{}
}

func localConfig(spec *Spec, front, metrics netip.AddrPort) string {
	return strings.NewReplacer(SocketPath, "DIR/admin.sock", "0.0.0.0:"+strconv.Itoa(firstListenPort), front.String(),
		"${POD_IP}:"+strconv.Itoa(MetricsPort), metrics.String()).Replace(spec.Config())
}

func startLocal(t testing.TB, o Options) *local {
	t.Helper()
	return startLocalFor(t, webService(), o)
}

func startLocalFor(t testing.TB, service *corev1.Service, o Options) *local {
	t.Helper()
	spec, err := Design(service, o)
	must(t, err)
	l := &local{
		api:   &fakeAPI{slices: map[string]*discoveryv1.EndpointSlice{}, watcher: watch.NewRaceFreeFake()},
		front: haproxytest.FreeAddress(t), metrics: haproxytest.FreeAddress(t), exited: make(chan struct{}),
	}
	l.Process = haproxytest.Start(t, localConfig(spec, l.front, l.metrics))
	l.manager = &Manager{
		Slices: l.api, Service: "web", Family: discoveryv1.AddressTypeIPv4, HAProxy: l.Client, PodUID: "router-uid",
		Timeout: o.Timeout, Log: slog.New(slog.DiscardHandler),
	}
	for _, b := range spec.Backends() {
		l.manager.Backends = append(l.manager.Backends, ParseBackend(b.String()))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l.status = netip.MustParseAddrPort(listener.Addr().String())
	ctx, terminate := context.WithCancel(context.Background())
	l.terminate = terminate
	go func() {
		defer close(l.exited)
		if err := l.manager.Run(ctx, listener); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		l.Stop()
		terminate()
		<-l.exited
	})
	return l
}

func (l *local) post() string { return haproxytest.Post(haproxytest.Fresh, "http://"+l.front.String()) }

// expectOnly sends more requests than there are servers, so that each would get one.
func (l *local) expectOnly(t *testing.T, want string) {
	t.Helper()
	for range 6 {
		if got := l.post(); got != want {
			t.Fatalf("a request got %q, want %q", got, want)
		}
	}
}

func (l *local) awaitRemoved(t testing.TB, name string) {
	t.Helper()
	haproxytest.Await(t, name+" to be removed", func() bool {
		_, found := l.Find(name)
		return !found
	})
}

func twoApps(t testing.TB) (a, b *haproxytest.App) {
	return haproxytest.StartApp(t, "a", "127.0.0.2"), haproxytest.StartApp(t, "b", "127.0.0.3")
}
