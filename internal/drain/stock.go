package drain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drainstop/drainstop/internal/wire"
)

// In the modes off and observe a container stops as on stock Kubernetes: its own hook runs,
// within the pod's own grace period, and nothing else is waited for. A drain in progress
// turns into that as soon as it hears of the mode, and never turns back.

// mode is the controller's word. The pod's own annotation stands in while there is none, since
// the kubelet's copy of it may be a moment old.
func (o Observation) mode() wire.Mode {
	if a := o.Controller.Answer; a != nil {
		return a.Mode
	} else if o.Controller.Silent {
		return o.OwnMode
	}
	return ""
}

var stockGates = []gate{
	{wire.GateSleep, func(m moment) (string, bool) {
		return fmt.Sprintf("the container's own sleep of %s", m.plan.sleep()), m.now < m.plan.sleep()
	}},
	{wire.GateHook, func(m moment) (string, bool) { return "the container's own hook", m.plan.ownHook() && !m.App.Stopped }},
}

// stepStock takes the place of both phases' steps.
func (m moment) stepStock() {
	m.Phase, m.marks.finish, m.Aiming = wire.Finish, cmp.Or(m.marks.finish, m.now), false
	if m.plan.IsProxy() {
		m.followApps()
	} else {
		if m.plan.ownHook() && !m.Stop {
			m.Stop, m.marks.stop = true, m.now
		}
		m.Progress.Detached, m.Progress.Done = true, true
		m.wait = m.firstShut(stockGates)
		m.keepToOwnGrace()
	}
	if m.wait.none() || m.now >= m.Budget.Deadline {
		m.Phase = wire.Release
	}
	m.Report = m.accountStock()
}

// keepToOwnGrace gives the hook and the app, between them, what the kubelet would have.
func (m moment) keepToOwnGrace() {
	b := &m.Budget
	began := m.marks.stop
	if !m.plan.ownHook() {
		began = 0
	}
	if m.wait.none() {
		b.Deadline = max(b.Deadline, m.now)
	} else {
		b.Deadline = min(began+b.stockGrace, b.End-reportMargin)
	}
	if m.wait.gate == wire.GateHook && m.Controller.Answer != nil {
		b.AppGrace = max(killMargin, b.stockGrace-(m.now-began))
	}
}

// followApps has the pod's proxy stand in for the apps' own ports: it takes connections for as
// long as they do, and then stays for what it still carries.
func (m moment) followApps() {
	m.observePool()
	m.TurnsAway, m.Progress.Detached = true, true
	if !m.Stop {
		m.wait = wait{wire.GateOthersExit, "the app to stop listening"}
		if m.Carried.Unserved {
			m.Stop, m.marks.stop = true, m.now
		}
		return
	}
	m.Progress.Closed = true
	m.wait = m.firstShut(clientsLeave, workGates, beforeExit)
}

func (m moment) accountStock() wire.Report {
	t := m.Traffic
	r := wire.Report{
		Container: m.plan.Container, Phase: m.Phase, Waiting: m.wait.what, Reason: wire.ReasonUnknown,
		Detach: wire.Duration(m.marks.finish), Finish: wire.Duration(m.now - m.marks.finish),
		Busy: t.Work.Busy, Idle: t.Idle, Failures: m.App.Failures,
		Evidence: &wire.Evidence{Mode: m.Mode, Last: m.plan.IsLast(), Proxy: m.plan.IsProxy(), Unwatched: !m.inflow.watched, Limit: wire.LimitGrace},
	}
	if m.wait.gate == wire.GateHook {
		r.Evidence.Outstanding = wire.GateHook
	}
	if a := m.Controller.Answer; a != nil {
		r.Reason = cmp.Or(a.Reason, r.Reason)
	}
	if r.Busy > 0 {
		r.Peers = t.Peers
	}
	if m.Mode == wire.ModeObserve {
		if t.Listening && !m.plan.IsProxy() {
			m.live = m.liveRoutes()
		}
		r.Live = m.live
	}
	if m.plan.IsProxy() {
		r.Evidence.Aftermath = &wire.Aftermath{Busy: t.Owed + m.Carried.Unsent, Dropped: m.pool.broken}
	} else if m.Phase == wire.Finish {
		r.Evidence.Aftermath = &wire.Aftermath{Busy: t.Owed} // a hook may end the app, and this with it
	}
	return Provisional(r)
}

// liveRoutes names those that a drain would still be waiting for, or that never stop.
func (m moment) liveRoutes() (names []string) {
	for _, r := range m.routes {
		sends := slices.Contains([]wire.RouteState{wire.Pending, wire.Replacing, wire.Unending}, r.State)
		if m.Traffic.Reachable && (sends || r.State != wire.Confirmed && m.now < r.Floor.Std()) && !slices.Contains(names, r.Name) {
			names = append(names, r.Name)
		}
	}
	return names[:min(len(names), wire.MaxPeers)]
}

// stockMode is the mode in which a container stopped, if it wasn't drained.
func (c Container) stockMode() wire.Mode {
	switch {
	case c.Report == nil && c.Mode.Stock():
		return c.Mode
	case c.Report == nil:
		return ""
	case c.Report.Evidence != nil && c.Report.Evidence.Mode.Stock():
		return c.Report.Evidence.Mode
	case c.Report.Evidence == nil && c.Report.Cause == wire.CauseOff:
		return wire.ModeOff
	}
	return ""
}

// judgeStock says what a stop without a drain did. None of it is a Warning: it is what the
// pod's owner asked for.
func (c Container) judgeStock(r wire.Report) (result outcome, cut int) {
	const killed = 128 + 9
	watched := c.Current && c.End != nil && r.Evidence.Aftermath != nil
	if watched {
		cut = lost(r)
	}
	result.verdict = wire.Observed
	switch {
	case c.stockMode() == wire.ModeOff:
		return outcome{wire.Skipped, wire.CauseOff}, 0
	case c.Report == nil:
		result.cause = wire.CauseNoReport
	case cut > 0:
		result.cause = wire.CauseCut
	case c.End != nil && c.End.Code == killed, r.Evidence.Killed:
		result.cause = wire.CauseGrace
	case r.Busy > 0 && (!watched || c.diedUnderStreams()):
		result.cause = wire.CauseHandover
	case len(r.Live) > 0:
		result.cause = wire.CauseRouted
	case r.Evidence.Last || r.Evidence.Unwatched:
		result.cause = wire.CauseNoPort
	default:
		result.cause = wire.CauseIdle
	}
	return result, cut
}

// worse orders the verdicts of a pod's containers. Among observed ones the cause decides.
func worse(a, b wire.Report) bool {
	if a.Verdict == b.Verdict && (a.Verdict == wire.Observed || a.Verdict == wire.Skipped) {
		causes := wire.CausesOf[a.Verdict]
		return slices.Index(causes, a.Cause) > slices.Index(causes, b.Cause)
	}
	return slices.Index(wire.Verdicts, a.Verdict) > slices.Index(wire.Verdicts, b.Verdict)
}
