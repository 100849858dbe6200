package drain

import (
	"slices"

	"github.com/drainstop/drainstop/internal/wire"
)

// routeKey tells a pod's routes apart. One object can make routes of several kinds.
type routeKey struct {
	kind wire.RouteKind
	name string
}

// keepConfirmations lets a route stay confirmed once Detach is over.
//
// A witness can start afresh: the agent may have moved to the controller's other replica, or
// the canary may want a second round. The route is then pending again, though nothing has
// happened to it. Detach waits for that, but later it would pass for a route that still sends.
// A route that really leads back to the pod says so, as Replacing or Unending.
func (m moment) keepConfirmations() {
	var confirmed []routeKey
	for i, r := range m.routes {
		key := routeKey{r.Kind, r.Name}
		stands := slices.Contains(m.confirmed, key) && r.State != wire.Replacing && r.State != wire.Unending
		if stands || r.State == wire.Confirmed {
			confirmed = append(confirmed, key)
		}
		if stands && r.State == wire.Pending && m.Phase == wire.Finish && !m.cutShort {
			m.routes[i].State = wire.Confirmed
		}
	}
	m.confirmed = confirmed
}
