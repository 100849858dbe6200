package router

import (
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/drainstop/drainstop/internal/haproxy"
)

const (
	// StatusPath serves a Status. Nothing on the status port changes anything.
	StatusPath  = "/v1/status"
	drainedPath = "/drained"

	// statusLife limits how often callers, however many, make HAProxy list its servers.
	statusLife = 20 * time.Millisecond
)

// Status is one replica's reading of its HAProxy. A router and the controller are
// upgraded apart, so fields are only ever added.
type Status struct {
	PodUID  types.UID      `json:"podUID"`
	Servers []ServerStatus `json:"servers"`
}

// ServerStatus is one pod on one port.
type ServerStatus struct {
	haproxy.ServerID
	Address  netip.AddrPort `json:"address"`
	State    haproxy.State  `json:"state"`
	Sessions int            `json:"sessions"`
	// LastResort marks a terminating pod that is used because no other is ready.
	LastResort bool `json:"lastResort,omitempty"`
}

func (m *Manager) handler(drained <-chan struct{}) http.Handler {
	var (
		mu     sync.Mutex
		readAt time.Time
		body   []byte
		failed error
	)
	status := func(ctx context.Context) ([]byte, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) > statusLife {
			body, failed = m.status(context.WithoutCancel(ctx))
			readAt = time.Now()
		}
		return body, failed
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET "+StatusPath, func(w http.ResponseWriter, r *http.Request) {
		body, err := status(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	})
	mux.HandleFunc("GET "+drainedPath, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-drained:
		case <-r.Context().Done():
		}
	})
	return mux
}

func (m *Manager) status(ctx context.Context) ([]byte, error) {
	var targets map[haproxy.ServerID]target
	if known := m.targets.Load(); known != nil {
		targets = *known
	}
	servers, err := m.HAProxy.Servers(ctx)
	if err != nil {
		return nil, err
	}
	status := Status{PodUID: m.PodUID, Servers: []ServerStatus{}}
	for _, s := range servers {
		if isOurs(s) {
			t := targets[s.ServerID]
			status.Servers = append(status.Servers, ServerStatus{
				ServerID: s.ServerID, Address: s.Address, State: s.State(), Sessions: s.Sessions,
				LastResort: t.terminating && t.state == haproxy.Ready,
			})
		}
	}
	return json.Marshal(status)
}
