//go:build linux

package agent

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"

	"github.com/drainstop/drainstop/internal/agent/sockets"
	"github.com/drainstop/drainstop/internal/agent/traffic"
	"github.com/drainstop/drainstop/internal/drain"
	"github.com/drainstop/drainstop/internal/haproxy"
	"github.com/drainstop/drainstop/internal/wire"
)

// proxy is the HAProxy in this agent's own container.
type proxy struct {
	plan  drain.Plan
	table sockets.Table
	api   haproxy.Client
	// conn carries every command, and keeps HAProxy from exiting after its soft stop, which
	// would take the hook with it. It is nil until HAProxy has been reached.
	conn      net.Conn
	turnsAway bool
	// swept is whether nothing remains of the soft stop. Finding out lists every session.
	swept bool
}

// observe does what the drain has decided so far, and puts HAProxy's counts in place of
// those that are guessed from sockets.
func (p *proxy) observe(o *drain.Observation, state drain.State) {
	carried, err := p.read(context.Background(), state)
	if err != nil {
		o.Traffic.Failure = err.Error()
		return
	}
	t, requests := &o.Traffic, p.plan.Requests(carried.Load)
	o.Carried, t.Arrivals = carried, carried.Connections
	t.Work, t.Owed, t.Idle = traffic.Work{Busy: requests}, requests, 0
}

func (p *proxy) read(ctx context.Context, state drain.State) (carried drain.Carried, err error) {
	if p.conn == nil {
		p.api, p.conn, err = p.api.Keep(ctx)
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return drain.Carried{Unserved: true}, nil // it hasn't started yet, so it carries nothing
	}
	if err == nil && state.TurnsAway && !p.turnsAway {
		err = p.api.SetFlag(ctx, haproxy.StoppingFlag)
		p.turnsAway = err == nil
	}
	if err == nil && state.Stop && !state.Mode.Stock() && !p.swept {
		carried.Remains, err = p.api.CloseUnused(ctx)
		p.swept = err == nil && carried.Remains == haproxy.Remains{}
	}
	if err == nil {
		carried.Load, err = p.api.Load(ctx)
	}
	if err == nil && state.Mode.Stock() {
		carried.Unserved, err = p.unserved()
	}
	if err != nil || !state.Stop {
		return carried, err
	}
	err = p.table.Connections(func(s *sockets.Socket) {
		const fin = 1
		ports := p.plan.Proxy.Ports
		if s.Unacked > fin && slices.ContainsFunc(ports, func(port wire.ProxyPort) bool { return port.Listen == s.Local.Port() }) {
			carried.Unsent++
		}
		if s.State == sockets.Established && slices.ContainsFunc(ports, func(port wire.ProxyPort) bool { return port.App == s.Remote.Port() }) {
			carried.Attached = carried.Attached || s.Remote.Addr() == s.Local.Addr()
		}
	})
	return carried, err
}

func (p *proxy) unserved() (bool, error) {
	listeners, err := p.table.Listeners()
	return err == nil && !slices.ContainsFunc(listeners, func(s sockets.Socket) bool {
		return !s.UDP && slices.ContainsFunc(p.plan.Proxy.Ports, func(port wire.ProxyPort) bool { return port.App == s.Local.Port() })
	}), err
}

// releaseProxy leaves the pod's verdict to the apps' logs. What HAProxy still carries ends with
// it, so there is no aftermath to follow.
func (h *hook) releaseProxy(state drain.State, word drain.Word) {
	r := state.Report
	h.siblings.release(state.Progress, r)
	if r.Verdict.Warning() {
		h.log.printf("release: %s", r.Summary())
	} else {
		h.log.printf("release: after %s; the proxy carries nothing more", r.Detach+r.Finish)
	}
	h.reporter.release(r, word, state.Budget.Deadline-h.now())
	// The lingering process inherits this copy, so HAProxy stays until the hook has returned.
	if conn, ok := h.proxy.conn.(*net.UnixConn); ok {
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _, _ = syscall.Dup(int(fd)) })
		}
	}
	h.linger(afterHook{End: true})
	h.siblings.letGo()
}
