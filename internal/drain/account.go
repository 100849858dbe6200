package drain

import (
	"cmp"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

// account reports the drain as if it ended now.
func (s *State) account(p Plan, o Observation, now time.Duration) wire.Report {
	r := wire.Report{
		Container: p.Container, Phase: s.Phase, Waiting: s.Waiting, Reason: wire.ReasonUnknown,
		Detach: wire.Duration(now), Idle: o.Traffic.Idle, Failures: o.App.Failures,
		Busy: inFlight(o.Traffic.Work, o.App),
	}
	if a := o.Controller.Answer; a != nil {
		r.Reason = cmp.Or(a.Reason, r.Reason)
	}
	if s.finishAt > 0 {
		r.Detach, r.Finish = wire.Duration(s.finishAt), wire.Duration(now-s.finishAt)
	}
	if o.App.Closing && o.Traffic.Open > r.Busy {
		r.Busy, r.Idle = o.Traffic.Open, 0
	}
	if r.Busy > 0 {
		r.Peers = o.Traffic.Peers
	}
	if s.Ready && s.Phase == wire.Release {
		r.Waiting = ""
	}

	stillRouted := ""
	if s.cutShort {
		stillRouted = s.routed(p, o, now)
	}
	switch {
	case !s.Ready:
		r.Verdict, r.Cause, r.Advice = wire.Deadline, wire.CauseTimeout, timeoutAdvice(p, o, r.Busy)
	case stillRouted != "":
		r.Verdict, r.Cause, r.Waiting = wire.Deadline, wire.CauseRouted, stillRouted
		r.Advice = "traffic could still arrive: raise drainstop.dev/timeout, or list ports that only get checks in drainstop.dev/ignore-ports"
	case s.handed:
		r.Verdict, r.Cause = wire.Deadline, wire.CauseHandover
		r.Advice = "clients kept sending, so the rest is up to the app's handling of its stop signal: have it answer Connection: close on drainstop.dev/notify, or use the router"
	case o.App.AllClear:
		r.Verdict, r.Cause = wire.Clean, wire.CauseAllClear
	default:
		r.Verdict, r.Cause = wire.Clean, wire.CauseIdle
	}
	if r.Verdict == wire.Clean && len(r.Failures) > 0 {
		r.Verdict = wire.Failed
	}
	return r
}

func timeoutAdvice(p Plan, o Observation, busy int) string {
	switch {
	case p.Notify != nil && !o.App.Notified:
		return "the app never took its notification: check drainstop.dev/notify, or raise drainstop.dev/timeout"
	case p.AllClear != nil && !o.App.AllClear:
		return "the app never gave its all-clear: check drainstop.dev/all-clear, or raise drainstop.dev/timeout"
	case busy > 0:
		return "raise drainstop.dev/timeout; if these clients never leave, have the app close them on drainstop.dev/notify, or list their port in drainstop.dev/ignore-ports"
	}
	return "raise drainstop.dev/timeout"
}
