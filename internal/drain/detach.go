package drain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

// Detach waits until nothing new can arrive.
var (
	// startGates need no traffic to be watched.
	startGates = []gate{
		{wire.GateAnswer, func(m moment) (string, bool) {
			return "the controller's answer", m.Controller.Answer == nil && !m.Controller.Silent
		}},
		{wire.GateSleep, func(m moment) (string, bool) {
			return fmt.Sprintf("the container's own sleep of %s", m.plan.sleep()), m.now < m.Budget.sleep
		}},
		{wire.GateMinWait, func(m moment) (string, bool) {
			return fmt.Sprintf("the min-wait of %s", m.plan.minWait()), m.now < m.plan.minWait()
		}},
		othersExit,
	}
	// routeGates are open for a pod that nothing can connect to.
	routeGates = []gate{
		sockets,
		routeGate(wire.GateRoute, func(_ moment, r wire.Route) (string, bool) {
			return r.Name + " to stop sending", r.State == wire.Pending
		}),
		routeGate(wire.GateReplacement, func(_ moment, r wire.Route) (string, bool) {
			return "a replacement behind " + r.Name, r.State == wire.Replacing
		}),
		routeGate(wire.GateFloor, func(m moment, r wire.Route) (string, bool) {
			// A state from a later release is taken as Unavailable.
			witnessed := slices.Contains([]wire.RouteState{wire.Confirmed, wire.Pending, wire.Replacing, wire.Unending}, r.State)
			return fmt.Sprintf("the %s floor of %s", r.Floor, r.Name), !witnessed && m.plan.MinWait == nil && m.now < r.Floor.Std()
		}),
	}
	arrivalGates = []gate{{wire.GateArrivals, func(m moment) (string, bool) {
		// Traffic on a route that never stops isn't waited out, but the verdict needs a look at it.
		seen := m.now >= shortestLook && m.inflow.arriving || m.now >= longestWindow
		return "arrivals to stop", m.Traffic.Reachable && !m.inflow.quiet && (!m.endless() || !seen)
	}}}

	sockets = gate{wire.GateSockets, func(m moment) (string, bool) {
		return "a reading of the sockets: " + m.Traffic.Failure, m.Traffic.Failure != ""
	}}
)

// hookPatience is how long arrivals that no route explains hold up a container's own
// hook. The hook may be what stops them, by taking the pod out of a registry.
const hookPatience = 2 * time.Second

func routeGate(name wire.Gate, holds func(moment, wire.Route) (string, bool)) gate {
	return gate{name, func(m moment) (string, bool) {
		for _, r := range m.routes {
			what, shut := holds(m, r)
			if r.Detail != "" {
				what += " (" + r.Detail + ")"
			}
			if shut && m.Traffic.Reachable {
				return what, true
			}
		}
		return "", false
	}}
}

// endless reports whether traffic is expected until the pod exits. A headless Service that
// publishes terminating pods is there for their names, so beside other routes it doesn't
// excuse arrivals: those may come from a balancer that is late. Nor does one node's Local
// route, while a front or a DNS record may be what leads here.
func (m moment) endless() bool {
	othersMaySend := m.frontMaySend() || m.recordsMayLead()
	return anyIn(m.routes, wire.Unending) && allIn(m.routes, wire.Unending) || slices.ContainsFunc(m.routes, func(r wire.Route) bool {
		return r.State == wire.Unending && r.Kind != wire.RouteHeadless && (!r.Local || !othersMaySend)
	})
}

// recordsMayLead reports whether clients may still have the pod's address from a headless Service.
func (m moment) recordsMayLead() bool {
	return slices.ContainsFunc(m.routes, func(r wire.Route) bool { return r.Kind == wire.RouteHeadless && r.State == wire.Unavailable })
}

func (m moment) detach() {
	m.wait = m.firstShut(startGates, routeGates)
	if m.wait.none() {
		m.marks.settled = cmp.Or(m.marks.settled, m.now)
		m.wait = m.firstShut(arrivalGates)
	} else {
		m.marks.settled = 0
	}

	unexplained := !slices.ContainsFunc(m.routes, func(r wire.Route) bool { return r.State != wire.Confirmed && r.State != wire.Unending })
	m.waived = m.wait.gate == wire.GateArrivals && m.plan.ownHook() && unexplained && m.now >= m.marks.settled+hookPatience
	m.cutShort = !m.wait.none() && m.now >= m.Budget.detach
	m.Progress.Detached = m.wait.none() || m.waived || m.cutShort
	if !m.Progress.Detached {
		return
	}
	m.wait = wait{}
	if !m.plan.IsProxy() {
		m.wait = m.firstShut(beforeFinish)
		// A container is still routed, as the others see it, while the proxy takes requests for it.
		m.Progress.Detached = m.firstShut([]gate{proxyCloses}).none()
	}
	if m.wait.none() || m.hookIsDue() {
		m.Phase, m.marks.finish, m.reusesAtFinish = wire.Finish, m.now, m.Traffic.Reuses
	}
}

// hookIsDue reports that the container's own hook must start now, to have all its time.
func (m moment) hookIsDue() bool { return m.plan.ownHook() && !m.Stop && m.now >= m.Budget.hookBy }
