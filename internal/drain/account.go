package drain

import (
	"cmp"

	"github.com/drainstop/drainstop/internal/wire"
)

// account reports the drain as if it ended now. The agent adds what only it can know.
func (m moment) account() wire.Report {
	t := m.Traffic
	r := wire.Report{
		Container: m.plan.Container, Phase: m.Phase, Waiting: m.wait.what, Reason: wire.ReasonUnknown,
		Detach: wire.Duration(m.now), Busy: inFlight(t.Work, m.App), Idle: t.Idle, Failures: m.App.Failures,
		Evidence: m.evidence(),
	}
	if a := m.Controller.Answer; a != nil {
		r.Reason = cmp.Or(a.Reason, r.Reason)
	}
	if m.marks.finish > 0 {
		r.Detach, r.Finish = wire.Duration(m.marks.finish), wire.Duration(m.now-m.marks.finish)
	}
	if m.App.AllClear {
		r.Idle += t.Work.Recent // they no longer count as in flight, but are still open
	}
	if m.plan.IsProxy() && m.Stop {
		r.Idle = m.Carried.spare()
	}
	if m.App.Closing && t.Open > r.Busy {
		r.Busy, r.Idle = t.Open, 0
	}
	if r.Busy > 0 {
		r.Peers = t.Peers
	}
	if m.Phase == wire.Release && r.Evidence.Routed {
		r.Waiting = cmp.Or(r.Waiting, m.inflow.route.what)
	}
	return Provisional(r)
}

func (m moment) evidence() *wire.Evidence {
	work := m.firstShut(workGates)
	e := &wire.Evidence{
		Last: m.plan.IsLast(), Unwatched: !m.inflow.watched, Limit: m.Budget.Limit, AllClear: m.App.AllClear,
		// A floor that applies only because the controller went silent after Detach is no evidence.
		Routed:   !m.inflow.route.none() && (m.cutShort || m.Phase == wire.Detach || m.inflow.route.gate != wire.GateFloor),
		Unending: m.inflow.unending, Arriving: m.inflow.arriving,
		HandedOver: m.handed && !work.none(), Outstanding: m.firstShut(appGates).gate,
	}
	e.Fronted, e.Raced = m.gaveUpOnFront(), m.aim.raced
	if e.Outstanding == wire.GateInstant && m.plan.Stop == StopAuto {
		// Nobody asked for that signal, so only what it would have finished counts.
		e.Outstanding = m.firstShut([]gate{allClear}).gate
	}
	if !m.handed {
		e.Outstanding = cmp.Or(e.Outstanding, work.gate)
	}
	if m.Phase == wire.Finish {
		// An app that exits now takes the hook with it, so this may be the last look.
		e.Aftermath = &wire.Aftermath{Busy: m.Traffic.Owed}
	}
	if m.plan.IsProxy() {
		m.addProxyEvidence(e)
	}
	return e
}

// Provisional fills in the verdict that a container would get if it were released now, and
// its app then ended well.
func Provisional(r wire.Report) wire.Report {
	judged := Container{Name: r.Container, Report: &r, Running: true}.judge()
	r.Verdict, r.Cause, r.Advice = judged.Verdict, judged.Cause, judged.Advice
	return r
}
