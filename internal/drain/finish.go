package drain

import (
	"cmp"

	"github.com/drainstop/drainstop/internal/agent/traffic"
	"github.com/drainstop/drainstop/internal/wire"
)

// Finish tells the app to wind down, and waits for the work in flight and for the app's word.
var (
	// beforeStop must be open before the app gets its signal, or its own hook runs.
	beforeStop = []gate{
		notification,
		lateRoute,
		{wire.GateAllClear, func(m moment) (string, bool) {
			// The server may be what gives the all-clear, so it must not close yet.
			what, shut := allClear.shut(m)
			return what, shut && m.plan.Stop == StopAuto
		}},
		{wire.GateOthersRequests, func(m moment) (string, bool) {
			half := (m.marks.finish + m.Budget.Deadline) / 2
			return "requests to other containers, which may need this one", m.Traffic.Foreign > 0 && !m.Traffic.Fronting && m.now < half
		}},
	}
	// appGates wait for the app to have acted on all that it is told.
	appGates = []gate{
		notification,
		{wire.GateInstant, func(m moment) (string, bool) { return "the instant to signal", m.plan.Stop != StopNone && !m.Stop }},
		{wire.GateHook, func(m moment) (string, bool) {
			// A hook that waits for the server to exit would wait for the agent's guard. The
			// agent lets go of that once the server is drained, and then waits for the hook.
			// A hook that only signals the server gets the time to end first.
			drained := m.App.Closing && m.now >= m.marks.stop+reaction && m.firstShut(workGates).none()
			return "the container's own hook", m.Stop && !m.App.Stopped && !drained
		}},
		allClear,
	}
	// lateArrivals takes up the wait that Detach left for the sake of the container's own hook.
	// It also waits for arrivals that begin only in Finish: a pool hides a route that still sends,
	// until the app turns its clients away and they come straight back.
	lateArrivals = []gate{{wire.GateArrivals, func(m moment) (string, bool) {
		due := m.waived && m.Stop || m.inflow.arriving && !m.endless()
		return "arrivals to stop", due && m.Traffic.Listening && !m.inflow.quiet && m.now < m.Budget.detach
	}}}
	workGates = []gate{
		sockets,
		proxyFinishes,
		{wire.GateServer, func(m moment) (string, bool) {
			return "the server to close its connections", m.App.Closing && m.Traffic.Open > 0
		}},
		{wire.GateWork, func(m moment) (string, bool) { return "work in flight", inFlight(m.Traffic.Work, m.App) > 0 }},
		{wire.GateSessions, func(m moment) (string, bool) {
			return "the proxy's sessions", m.Controller.Answer != nil && !m.Controller.Silent && m.Controller.Answer.Sessions > 0
		}},
	}

	// lateRoute waits for a route that is pending only in Finish. Detach may have gone by its floor
	// while the witness couldn't speak, as when the API server is away.
	lateRoute = gate{wire.GateRoute, func(m moment) (string, bool) {
		route := m.inflow.route
		return route.what, route.gate == wire.GateRoute && (m.Traffic.Listening || !m.Stop) && m.now < m.Budget.detach
	}}
	notification = gate{wire.GateNotify, func(m moment) (string, bool) {
		return "the app to take its notification", m.plan.Notify != nil && !m.App.Notified
	}}
	allClear = gate{wire.GateAllClear, func(m moment) (string, bool) {
		return "the app's all-clear", m.plan.AllClear != nil && !m.App.AllClear
	}}
)

func (m moment) finish() {
	m.Aiming = false
	if m.plan.Stop != StopNone && !m.Stop {
		m.approachStop()
		return
	}

	m.wait = m.firstShut(appGates)
	if m.wait.none() {
		m.marks.told = cmp.Or(m.marks.told, m.now)
		m.wait = m.firstShut([]gate{lateRoute}, lateArrivals)
	}
	if m.wait.none() {
		m.wait = m.awaitWork()
	}
	// Another container may be what a hook waits for, so no container waits for another's hook.
	onlyHook := m.wait.gate == wire.GateHook && m.now >= m.marks.stop+reaction && m.firstShut([]gate{allClear}, workGates).none()
	m.Progress.Done = m.wait.none() || onlyHook
	others := m.firstShut(othersFinish)
	if m.Progress.Done && others.none() {
		m.Progress.Over, m.marks.over = true, cmp.Or(m.marks.over, m.now)
	}
	m.wait = cmp.Or(m.wait, others, m.firstShut(distance, []gate{othersExit}))
	if m.wait.none() {
		m.Phase = wire.Release
	}
}

// approachStop finds the moment for the app's signal or its own hook.
func (m moment) approachStop() {
	if m.Progress.Defers {
		m.marks.told = cmp.Or(m.marks.told, m.now)
		m.wait = m.awaitWork()
		m.Progress.Done = m.wait.none()
		m.wait = cmp.Or(m.wait, m.firstShut(othersFinish))
		m.Stop = m.wait.none()
	} else if m.wait = m.firstShut(beforeStop); m.wait.none() {
		m.Stop = m.aim.found(m.Traffic, m.now)
		m.Aiming, m.wait = !m.Stop, m.firstShut(appGates)
	}
	if !m.Stop && !m.hookIsDue() {
		return
	}
	// The hook may turn away the clients that waiting couldn't, so that is judged afresh.
	m.Stop, m.Aiming, m.handed, m.Reacted = true, false, false, false
	m.aim.raced = m.stopMayMeetARequest()
	m.marks.stop, m.marks.told, m.lull = m.now, 0, lull{}
	m.Progress.Over = m.Progress.Defers
	m.wait = wait{wire.GateHook, "the app to wind down"}
}

// inFlight counts the connections that hold the pod. The app's own word outweighs the
// guess that an answer may only have paused.
func inFlight(w traffic.Work, app App) int {
	if app.AllClear {
		return w.Busy
	}
	return w.Busy + w.Recent
}
