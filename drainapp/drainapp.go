// Package drainapp is a Go app's side of drainstop's notify and all-clear. It uses only
// the standard library.
//
// Call [Listen], and point two annotations of the pod at its address:
//
//	drainstop.dev/notify: http://127.0.0.1:8099/notify
//	drainstop.dev/all-clear: http://127.0.0.1:8099/all-clear
//
// The all-clear is given once the app has been notified, every [Drain.Hold] is released,
// and the clients of every server given to [Drain.Watch] have left.
package drainapp

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"
)

// Reason is why the pod is going. Treat one that you don't know as [Unknown].
type Reason string

// The reasons.
const (
	Rollout   Reason = "rollout"
	ScaleDown Reason = "scale-down"
	Eviction  Reason = "eviction"
	Unknown   Reason = "unknown"
)

// Notice is what drainstop tells the app.
type Notice struct {
	Reason Reason `json:"reason"`
	// Deadline is when drainstop stops waiting, and the app gets its stop signal.
	Deadline time.Time `json:"deadline"`
}

// Drain is the app's part in its pod's drain. It is safe for concurrent use.
type Drain struct {
	listener net.Listener
	server   *http.Server
	notified chan struct{}
	// notice is written once, before notified is closed.
	notice Notice
	once   sync.Once

	mu    sync.Mutex
	holds int
	// idleSince has the watched servers' connections, with a zero time for one in use.
	idleSince map[net.Conn]time.Time
	// pooledAt is when a client was last seen to use a pool of connections.
	pooledAt time.Time
}

// Listen serves POST /notify and GET /all-clear. The address must be a loopback one,
// such as "127.0.0.1:8099", because whoever can reach it can drain the app.
func Listen(address string) (*Drain, error) {
	local, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("drainapp: %w", err)
	}
	if !local.IP.IsLoopback() {
		return nil, fmt.Errorf("drainapp: %q is not a loopback address, so other pods could drain this one; use \"127.0.0.1:%d\"", address, local.Port)
	}
	d := newDrain()
	if d.listener, err = net.ListenTCP("tcp", local); err != nil {
		return nil, fmt.Errorf("drainapp: %w", err)
	}
	go func() { _ = d.server.Serve(d.listener) }() // it ends only with Close
	return d, nil
}

func newDrain() *Drain {
	d := &Drain{notified: make(chan struct{}), idleSince: map[net.Conn]time.Time{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /notify", d.takeNotice)
	mux.HandleFunc("GET /all-clear", func(w http.ResponseWriter, _ *http.Request) {
		if outstanding := d.outstanding(); outstanding != "" {
			http.Error(w, outstanding, http.StatusServiceUnavailable)
		}
	})
	d.server = &http.Server{Handler: mux, ReadTimeout: 5 * time.Second}
	return d
}

// Addr returns the address that the Drain listens on.
func (d *Drain) Addr() net.Addr { return d.listener.Addr() }

// Close stops listening.
func (d *Drain) Close() error {
	_ = d.listener.Close() // Serve may not have begun
	return d.server.Close()
}

// takeNotice keeps the first notice, since a notification may be repeated.
func (d *Drain) takeNotice(w http.ResponseWriter, r *http.Request) {
	const longest = 4 << 10
	notice := Notice{Reason: Unknown}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, longest)).Decode(&notice); err != nil {
		http.Error(w, `want a body such as {"reason": "rollout"}: `+err.Error(), http.StatusBadRequest)
		return
	}
	d.once.Do(func() {
		d.notice = notice
		close(d.notified)
	})
}

// Notified is closed when the app should stop taking new work.
func (d *Drain) Notified() <-chan struct{} { return d.notified }

// Notice returns the notification, and whether it has come.
func (d *Drain) Notice() (Notice, bool) {
	select {
	case <-d.notified:
		return d.notice, true
	default:
		return Notice{}, false
	}
}

// Hold withholds the all-clear until release is called. Take it before the work can
// begin: a hold can't call back an all-clear that was given. Further calls of release do
// nothing.
func (d *Drain) Hold() (release func()) {
	count := func(change int) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.holds += change
	}
	count(1)
	return sync.OnceFunc(func() { count(-1) })
}

// AwaitTurn returns nil at a random instant within window of the notification, so that
// long-lived clients that are each closed in their turn don't reconnect all at once. The
// window is cut to half the time until the deadline. If ctx ends first, it returns ctx's error.
func (d *Drain) AwaitTurn(ctx context.Context, window time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-d.notified:
	}
	if !d.notice.Deadline.IsZero() {
		window = min(window, time.Until(d.notice.Deadline)/2)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(rand.N(max(window, 1))):
		return nil
	}
}

// outstanding says what withholds the all-clear, or nothing.
func (d *Drain) outstanding() string {
	if _, notified := d.Notice(); !notified {
		return "not notified"
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if clients := d.clients(); d.holds+clients > 0 {
		return fmt.Sprintf("%d holds and %d connections remain", d.holds, clients)
	}
	return ""
}
