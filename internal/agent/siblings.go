//go:build linux

package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/drainstop/drainstop/internal/drain"
	"github.com/drainstop/drainstop/internal/wire"
)

const (
	// joinWindow is how long a container whose agent hasn't been heard from is waited for.
	// The kubelet starts all hooks at once, so one that is absent after this isn't stopping.
	joinWindow = 3 * time.Second
	// lateJoinWindow takes its place for a container that is known to be stopping, whose
	// hook a busy node may be slow to start. It is bounded because that hook may have died.
	lateJoinWindow  = 10 * time.Second
	exchangeTimeout = 200 * time.Millisecond
)

// status is what the agents of a pod tell each other.
type status struct {
	Container                 string
	Detached, Ready, Released bool
	Report                    wire.Report
}

// siblings are the agents in the pod's other containers. Each listens on an abstract
// socket, which the whole pod can reach, which needs no writable volume, and which
// vanishes with its process: no state outlives a container.
type siblings struct {
	config   wire.Config
	prefix   string
	listener *net.UnixListener
	wake     func()

	mu    sync.Mutex
	own   status
	heard map[string]status
	gone  map[string]bool
}

const socketPrefix = "@drainstop/"

func newSiblings(own status, wake func()) *siblings {
	return &siblings{own: own, wake: wake, heard: map[string]status{}, gone: map[string]bool{}}
}

// join fails with EADDRINUSE if this container has an agent running already.
func join(config wire.Config, prefix string, wake func()) (*siblings, error) {
	s := newSiblings(status{Container: config.Container}, wake)
	s.config, s.prefix = config, prefix
	var err error
	if s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: prefix + config.Container}); err == nil {
		go s.serve(s.listener)
	}
	return s, err
}

func (s *siblings) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_ = s.exchange(conn)
	}
}

// exchange swaps statuses both ways, so an agent's last word needn't be fetched in time.
func (s *siblings) exchange(conn net.Conn) error {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(exchangeTimeout))
	s.mu.Lock()
	own := s.own
	s.mu.Unlock()
	var other status
	if err := errors.Join(json.NewEncoder(conn).Encode(own), json.NewDecoder(io.LimitReader(conn, wire.MaxBody)).Decode(&other)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.heard[other.Container]; !last.Released {
		s.heard[other.Container], s.gone[other.Container] = other, false
		if other.Detached != last.Detached || other.Ready != last.Ready || other.Released {
			s.wake()
		}
	}
	return nil
}

// call exchanges with one container's agent. Only a refusal means that it is gone: a
// timeout may be a throttled container.
func (s *siblings) call(container string) {
	conn, err := net.DialTimeout("unix", s.prefix+container, exchangeTimeout)
	if err == nil {
		err = s.exchange(conn)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gone[container] = errors.Is(err, syscall.ECONNREFUSED)
}

func (s *siblings) others() []string {
	return slices.DeleteFunc(slices.Clone(s.config.Apps), func(name string) bool { return name == s.config.Container })
}

// publish tells the other containers how far this one is, and hears the same of them.
// Those that stop last are told too, so that they know of an app that exits quickly.
func (s *siblings) publish(state drain.State) {
	s.mu.Lock()
	s.own = status{s.config.Container, state.Detached, state.Ready, state.Phase == wire.Release, state.Report}
	s.mu.Unlock()
	for _, name := range slices.Concat(s.config.Apps, s.config.Last) {
		if name != s.config.Container {
			s.call(name)
		}
	}
}

// observe finds who holds each barrier. The first app container that is still there
// gives the pod's verdict, so it lets the others release before it does.
func (s *siblings) observe(now time.Duration, answer *wire.Answer) drain.Siblings {
	window, exited := joinWindow, []string(nil)
	if answer != nil && answer.Deleting {
		window, exited = lateJoinWindow, answer.Exited
	}
	leads := s.leader() == s.config.Container
	s.mu.Lock()
	defer s.mu.Unlock()
	var o drain.Siblings
	for _, name := range s.others() {
		other, heard := s.heard[name]
		if s.gone[name] && (heard || now >= window || slices.Contains(exited, name)) {
			continue
		}
		o.Running = cmp.Or(o.Running, name)
		if !other.Released && !other.Detached {
			o.Detaching = cmp.Or(o.Detaching, name)
		}
		if !other.Released && (leads || !other.Ready) {
			o.Working = cmp.Or(o.Working, name)
		}
	}
	return o
}

// leader returns the container whose agent gives the verdict.
func (s *siblings) leader() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range s.config.Apps {
		if other, heard := s.heard[name]; name == s.config.Container || heard && (other.Released || !s.gone[name]) {
			return name
		}
	}
	if len(s.config.Apps) > 0 {
		return s.config.Apps[0]
	}
	return s.config.Container
}

// reports returns the last account of each other app container that didn't exit by itself.
func (s *siblings) reports() []wire.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	var reports []wire.Report
	for _, name := range s.others() {
		if other, heard := s.heard[name]; heard && (other.Released || !s.gone[name]) {
			reports = append(reports, other.Report)
		}
	}
	return reports
}

// awaitFirstRun is all that a second run of the hook does.
func (s *siblings) awaitFirstRun(deadline time.Duration) {
	self := s.config.Container
	for start := time.Now(); time.Since(start) < deadline; time.Sleep(exchangeTimeout / 2) {
		if s.call(self); s.gone[self] || s.heard[self].Released {
			return
		}
	}
}
