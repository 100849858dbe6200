// Package drain decides when a container may stop, and what the verdict on its pod is. It
// is pure: a state, an observation and the time go in, and the next state comes out. Times
// count from the start of the preStop hook.
//
//	                      the pod is staying (a restart)
//	  ┌────────────────────────────────────────────────────────────┐
//	  │                                                            ▼
//	Detach ──── its gates are open, ────▶ Finish ── its gates ──▶ Release
//	            or its time is up                   are open, or
//	nothing new can arrive           the app is     the deadline   the hook returns, and the
//	                                 told, and      has come       kubelet sends the stop signal
//	                                 work ends
//
// A gate is one thing to wait for. Each phase is an ordered list of them, in detach.go and
// finish.go, and waits at the first that is shut. Gates only look: the phase's step changes
// the state. budget.go has every limit in time, and verdict.go judges the outcome. The
// pod's proxy, if it has one, has its own Finish in proxy.go. stock.go is for a pod whose mode
// asks for no drain.
package drain

import (
	"cmp"
	"time"

	"github.com/drainstop/drainstop/internal/agent/traffic"
	"github.com/drainstop/drainstop/internal/wire"
)

// Observation is everything that the agent can see at one instant.
type Observation struct {
	Traffic    traffic.Reading
	Controller Word
	App        App
	// Siblings are the pod's other containers that have an agent and don't stop last.
	Siblings []Sibling
	// Proxy is the pod's proxy, for a container behind it. Carried is for the proxy itself.
	Proxy   *Sibling
	Carried Carried
	// OwnMode is the pod's mode annotation, as of the start of the hook.
	OwnMode wire.Mode
}

// Word is what has been heard from the controller.
type Word struct {
	// Answer is the latest, or nil, and At is when it came.
	Answer *wire.Answer
	At     time.Duration
	// Silent is whether the last question went unanswered, or there is no one to ask.
	Silent bool
}

// App is how far the app has got with what it was told.
type App struct {
	// Notified is whether the notification is over, delivered or not.
	Notified bool
	// Stopped is whether its own hook has returned, or its signal was sent.
	Stopped bool
	// Closing is whether it is a known server that is now closing its own connections.
	Closing  bool
	AllClear bool
	Failures []string
}

// State is a drain in progress. The zero value is its start.
type State struct {
	Phase wire.Phase
	// Mode is empty for as long as the container is being drained.
	Mode wire.Mode
	// Stop turns true when the app should get its signal, or its own hook should run.
	Stop bool
	// Aiming asks for quick readings, to find the instant for Stop.
	Aiming bool
	// Reacted turns true when the app has had time to act on what it was told. Repeats
	// must then be counted afresh, since earlier ones say nothing of how it has acted.
	Reacted bool
	// TurnsAway turns true when the pod's proxy should begin to answer "Connection: close".
	TurnsAway bool
	// Progress is what the siblings need to know.
	Progress Progress
	// Budget is the time that the drain has, as far as is known by now.
	Budget Budget
	// Report is the account so far. Its verdict is the one that a release now would get.
	Report wire.Report

	marks  marks
	inflow inflow
	aim    aim
	lull   lull
	pool   pool
	// wait is the gate that holds the container.
	wait wait
	// reusesAtFinish is Traffic.Reuses when Finish began.
	reusesAtFinish int
	// cutShort is whether Detach ran out of time, and waived whether it stopped waiting for
	// arrivals so that the container's own hook could run.
	cutShort, waived bool
	// handed is whether clients that keep sending have been left to the app.
	handed bool
	// live is Report.Live, as of the last reading at which the app listened.
	live []string
	// confirmed has the routes that a witness has confirmed, and that haven't led back since.
	confirmed []routeKey
}

// marks has the times at which things happened. Zero means not yet.
type marks struct {
	// settled is since when no route has held the pod, and replacing is the last time at
	// which a route waited for a replacement.
	settled, replacing time.Duration
	finish             time.Duration
	// stop and stopped are the start and end of the container's own hook, or its signal.
	stop, stopped time.Duration
	// told is when the app had been told all that it is going to be, and had answered.
	told time.Duration
	// over is when this container and those that stop with it were done with their traffic.
	over time.Duration

	// floor is the longest that a route has, and fronted is whether a front has been waited for.
	floor   time.Duration
	fronted bool
	// resolved is whether the clients of a headless Service have been waited for.
	resolved bool
}

// moment is what a gate may look at.
type moment struct {
	*State
	Observation
	plan   Plan
	now    time.Duration
	routes []wire.Route
}

// Next advances the drain to now.
func (s State) Next(p Plan, o Observation, now time.Duration) State {
	if s.Phase == wire.Release {
		return s
	}
	s.Phase = cmp.Or(s.Phase, wire.Detach)
	m := moment{State: &s, Observation: o, plan: p, now: now, routes: p.routes(o.Controller)}
	if answer := o.Controller.Answer; answer != nil && !answer.Deleting && s.Phase == wire.Detach {
		s.Phase = wire.Release
		s.Report = wire.Report{Container: p.Container, Phase: wire.Release, Reason: wire.ReasonUnknown, Detach: wire.Duration(now), Verdict: wire.Skipped, Cause: wire.CauseRestart}
		return s
	}

	m.observe()
	if mode := o.mode(); mode.Stock() {
		s.Mode = mode
	}
	if s.Mode.Stock() {
		m.stepStock()
		return s
	}
	switch {
	case p.IsProxy():
		m.stepProxy()
	case s.Phase == wire.Detach:
		// Finish begins with the next reading, which knows what was in flight at this one.
		m.detach()
	default:
		m.finish()
	}
	// A hook that has just started moves the deadline, and one that hasn't must get its turn.
	s.Budget = p.budget(o.Controller, s.marks)
	if now >= s.Budget.Deadline && (!p.ownHook() || s.Stop) {
		s.Phase = wire.Release
	}
	s.Report = m.account()
	return s
}

func (m moment) observe() {
	m.keepConfirmations()
	if anyIn(m.routes, wire.Replacing) {
		m.marks.replacing = m.now
	}
	if m.Stop && m.App.Stopped {
		m.marks.stopped = cmp.Or(m.marks.stopped, m.now)
	}
	m.observeFronts()
	m.marks.resolved = m.marks.resolved || m.recordsMayLead()
	m.Budget = m.plan.budget(m.Controller, m.marks)
	m.Progress.Sleep, m.Progress.Defers = m.plan.rank(), m.plan.defersHook()
	m.observeInflow()
}
