package router

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/drainstop/drainstop/internal/haproxy"
	"github.com/drainstop/drainstop/internal/haproxy/haproxytest"
	"github.com/drainstop/drainstop/internal/route"
	"github.com/drainstop/drainstop/internal/wire"
)

func podAt(name, ip, label string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "shop", UID: types.UID(name + "-uid"), Labels: map[string]string{label: "web"}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}}},
	}
}

func routersAt(port uint16, pods ...client.Object) *Routers {
	return &Routers{fake.NewClientBuilder().WithIndex(&corev1.Pod{}, PodIndex, IndexPod).WithObjects(pods...).Build(), newReadings(port)}
}

func awaitWord(t *testing.T, r *Routers, pod *corev1.Pod, state wire.RouteState, sessions int) route.Testimony {
	t.Helper()
	var words []route.Testimony
	haproxytest.Await(t, fmt.Sprintf("%s with %d sessions", state, sessions), func() bool {
		words = r.Witness(t.Context(), pod, []*corev1.Service{webService()})
		return len(words) == 1 && words[0].State == state && words[0].Sessions == sessions && !strings.Contains(words[0].Detail, "yet to answer")
	})
	return words[0]
}

func TestWitnessFollowsARealRouter(t *testing.T) {
	t.Parallel()
	l := startLocal(t, defaults())
	a, b := twoApps(t)
	replica, pod := podAt("router", "127.0.0.1", ServiceLabel), podAt("a", "127.0.0.2", "app")
	r := routersAt(l.status.Port(), replica)
	awaitWord(t, r, pod, wire.Unavailable, 0)

	l.api.set(a, ready)
	l.AwaitState("a_", haproxy.Ready)
	l.StartSlow(l.front, "a_")
	if word := awaitWord(t, r, pod, wire.Pending, 1); word.Name != "deployment/web-router" {
		t.Errorf("the route is called %q", word.Name)
	}
	l.api.set(a, leaving)
	awaitWord(t, r, pod, wire.Replacing, 0)
	l.api.set(b, ready)
	awaitWord(t, r, pod, wire.Confirmed, 1)
	a.Release()
	awaitWord(t, r, pod, wire.Confirmed, 0)
	l.Stop()
	awaitWord(t, r, pod, wire.Unavailable, 0)
}

// serveReplicas answers on one port at 127.0.0.1, 127.0.0.2 and so on.
func serveReplicas(t *testing.T, handlers ...http.HandlerFunc) uint16 {
	var port uint16
	for i, handler := range handlers {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.%d:%d", i+1, port))
		must(t, err)
		port = netip.MustParseAddrPort(listener.Addr().String()).Port()
		server := &http.Server{Handler: handler}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })
	}
	return port
}

func says(uid types.UID, state haproxy.State) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(Status{uid, []ServerStatus{{Address: netip.MustParseAddrPort("10.0.0.1:80"), State: state, Sessions: 2}}})
	}
}

func TestEveryReplicaMustAgree(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		second   http.HandlerFunc
		edit     func(*corev1.Pod)
		state    wire.RouteState
		sessions int
	}{
		"both drain":              {second: says("two-uid", haproxy.Drain), state: wire.Confirmed, sessions: 4},
		"one lags":                {second: says("two-uid", haproxy.Ready), state: wire.Pending, sessions: 4},
		"another pod answers":     {second: says("other", haproxy.Drain), state: wire.Unavailable, sessions: 2},
		"one answers nonsense":    {second: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }, state: wire.Unavailable, sessions: 2},
		"one hangs":               {second: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, state: wire.Unavailable, sessions: 2},
		"one has ended":           {edit: func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, state: wire.Confirmed, sessions: 2},
		"one is on the host":      {edit: func(p *corev1.Pod) { p.Spec.HostNetwork = true }, state: wire.Unavailable, sessions: 2},
		"one is another tenant's": {edit: func(p *corev1.Pod) { p.Namespace = "other" }, state: wire.Confirmed, sessions: 2},
		"one redirects": {state: wire.Unavailable, sessions: 2, second: func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == StatusPath {
				http.Redirect(w, r, "/elsewhere", http.StatusFound)
			} else {
				says("two-uid", haproxy.Drain)(w, r)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			two := podAt("two", "127.0.0.2", ServiceLabel)
			if c.edit != nil {
				c.edit(two)
				c.second = func(http.ResponseWriter, *http.Request) { t.Error("the second pod was asked") }
			}
			r := routersAt(serveReplicas(t, says("one-uid", haproxy.Drain), c.second), podAt("one", "127.0.0.1", ServiceLabel), two)
			awaitWord(t, r, podAt("a", "10.0.0.1", "app"), c.state, c.sessions)
		})
	}
}

func TestNoRouterIsNoRoute(t *testing.T) {
	if words := routersAt(0).Witness(t.Context(), podAt("a", "10.0.0.1", "app"), []*corev1.Service{webService()}); len(words) > 0 {
		t.Errorf("got %+v", words)
	}
}

func TestDrainsShareAReading(t *testing.T) {
	var asked atomic.Int64
	r := newReadings(serveReplicas(t, func(w http.ResponseWriter, request *http.Request) {
		asked.Add(1)
		says("one-uid", haproxy.Drain)(w, request)
	}))
	replicas, start := []*corev1.Pod{podAt("one", "127.0.0.1", ServiceLabel)}, time.Now()
	var drains sync.WaitGroup
	for range 500 {
		drains.Go(func() { r.of(t.Context(), replicas) })
	}
	drains.Wait()
	if most := 1 + int64(time.Since(start)/readingLife); asked.Load() > most {
		t.Errorf("500 drains made %d requests, want at most %d", asked.Load(), most)
	}
}
