package drain

import (
	"fmt"
	"slices"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

// detach waits until nothing new can arrive.
func (s *State) detach(p Plan, o Observation, now, deadline time.Duration) {
	limit := max(deadline/2, p.least())
	switch {
	case p.IsLast():
		limit = deadline
	case anyIn(p.routes(o.Controller), wire.Replacing):
		// Letting go early would leave the Service with no pod, so Finish gets less.
		limit = max(limit, deadline-min(deadline/4, 10*time.Second))
	}

	s.Waiting = s.routed(p, o, now)
	s.cutShort = s.Waiting != "" && now >= limit
	s.Detached = s.Waiting == "" || s.cutShort
	if s.Detached && o.Siblings.Detaching != "" && !p.IsLast() {
		s.Waiting = "container " + o.Siblings.Detaching + " to detach"
	} else if s.Detached {
		s.Phase, s.finishAt, s.reusesAtFinish = wire.Finish, now, s.reuses
	}
}

// routed says why traffic may still arrive, or nothing if it can't.
func (s *State) routed(p Plan, o Observation, now time.Duration) string {
	switch {
	case o.Controller.Answer == nil && !o.Controller.Silent:
		return "the controller's answer"
	case now < p.least() && p.least() == p.sleep():
		return fmt.Sprintf("the container's own sleep of %s", p.least())
	case now < p.least():
		return fmt.Sprintf("the min-wait of %s", p.least())
	case p.IsLast() && o.Siblings.Running != "":
		return "container " + o.Siblings.Running + " to exit"
	case p.IsLast():
		return ""
	case o.Traffic.Failure != "":
		return "a reading of the sockets: " + o.Traffic.Failure
	case !o.Traffic.Reachable:
		return ""
	}

	routes := p.routes(o.Controller)
	for _, r := range routes {
		detail := ""
		if r.Detail != "" {
			detail = " (" + r.Detail + ")"
		}
		switch r.State {
		case wire.Confirmed, wire.Unending:
		case wire.Pending:
			return r.Name + " to stop sending" + detail
		case wire.Replacing:
			return "a replacement behind " + r.Name + detail
		default:
			if p.MinWait == nil && now < r.Floor.Std() {
				return fmt.Sprintf("the %s floor of %s%s", r.Floor, r.Name, detail)
			}
		}
	}
	if !anyIn(routes, wire.Unending) && !s.quiet(p, routes) {
		return "arrivals to stop"
	}
	return ""
}

func (s *State) quiet(p Plan, routes []wire.Route) bool {
	if slices.ContainsFunc(routes, func(r wire.Route) bool { return r.State != wire.Confirmed }) {
		return s.arrivals.quiet(p.Probes, blindWindows)
	}
	return s.arrivals.quiet(p.Probes, witnessedWindows)
}
