package drain

import (
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/agent/traffic"
	"github.com/drainstop/drainstop/internal/haproxy"
	"github.com/drainstop/drainstop/internal/wire"
)

// proxied is how the drains of a proxy and the app behind it went.
type proxied struct {
	proxy, app State
	// The times at which each thing happened.
	turnsAway, softStop, appFinish, appRelease, proxyRelease time.Duration
}

// playProxied confirms the pod's route after a second. load is what HAProxy carries.
func playProxied(told bool, load func(now time.Duration, p *proxied) haproxy.Load) *proxied {
	return playCarried(told, func(now time.Duration, p *proxied) Carried { return Carried{Load: load(now, p)} })
}

func playCarried(told bool, carried func(now time.Duration, p *proxied) Carried) *proxied {
	appPlan := plan(func(p *Plan) { p.Proxy = &wire.Proxy{Told: told} })
	proxyPlan := appPlan
	proxyPlan.Container, proxyPlan.Apps, proxyPlan.Stop = wire.ProxyContainer, []string{"app"}, StopOwn
	p := new(proxied)
	for now := tick; p.proxyRelease == 0 || p.appRelease == 0; now += tick {
		o := Observation{Traffic: traffic.Reading{Reachable: true}}
		until(second, wire.Pending)(now, &o)
		own, c := o, carried(now, p)
		c.Attached = p.appRelease == 0 || now < p.appRelease+second
		own.Carried, own.App.Stopped = c, p.proxy.Stop
		own.Traffic.Work.Busy, own.Traffic.Owed = proxyPlan.Requests(c.Load), proxyPlan.Requests(c.Load)
		own.Siblings = []Sibling{{Name: "app", Progress: Progress{Over: p.appRelease > 0}}}
		p.proxy = p.proxy.Next(proxyPlan, own, now)
		o.Proxy = &Sibling{Progress: p.proxy.Progress, Gone: p.proxyRelease > 0}
		p.app = p.app.Next(appPlan, o, now)
		for at, happened := range map[*time.Duration]bool{
			&p.turnsAway: p.proxy.TurnsAway, &p.softStop: p.proxy.Stop, &p.proxyRelease: p.proxy.Phase == wire.Release,
			&p.appFinish: p.app.Phase != wire.Detach, &p.appRelease: p.app.Phase == wire.Release,
		} {
			if happened && *at == 0 {
				*at = now
			}
		}
	}
	return p
}

// verdict has the app's agent see nothing wrong in its sockets, and both containers end well.
func (p *proxied) verdict() wire.Report {
	p.app.Report.Evidence.Aftermath = &wire.Aftermath{}
	return Judge(Container{Name: "app", Report: &p.app.Report, Current: true, End: &End{}}, Container{Name: "proxy", Report: &p.proxy.Report, Current: true, End: &End{}})
}

func count(is bool) int {
	if is {
		return 1
	}
	return 0
}

func TestProxiedDrains(t *testing.T) {
	const stream = 20 * second
	streaming := func(now time.Duration, _ *proxied) haproxy.Load {
		return haproxy.Load{Clients: count(now < stream), HTTP1: count(now < stream)}
	}
	for name, c := range map[string]struct {
		told                            bool
		load                            func(time.Duration, *proxied) haproxy.Load
		softStop, appRelease, proxyStay time.Duration
		verdict                         wire.Verdict
	}{
		"no clients": {false, func(time.Duration, *proxied) haproxy.Load { return haproxy.Load{} }, second, second, 0, wire.Clean},
		"spare connections close once the pool is quiet": {false, func(now time.Duration, p *proxied) haproxy.Load {
			return haproxy.Load{Clients: 50 * count(p.softStop == 0), Reuses: int(min(now, 6*second) / second)}
		}, 6*second + poolQuiet, 6*second + poolQuiet, 0, wire.Clean},
		"a paused stream holds the app":               {false, streaming, stream, stream, 0, wire.Clean},
		"an app that may end its streams hears early": {true, streaming, second, stream, 0, wire.Clean},
		"HTTP/2 gets GOAWAY under its streams": {false, func(now time.Duration, _ *proxied) haproxy.Load {
			return haproxy.Load{Clients: count(now < stream), HTTP2: count(now < stream)}
		}, second + poolQuiet, stream, 0, wire.Clean},
		"a WebSocket keeps the proxy until the app has gone": {false, func(time.Duration, *proxied) haproxy.Load {
			return haproxy.Load{Clients: 1, Tunnels: 1}
		}, second, second + goAway, second, wire.Clean},
		"a stream that the app cuts at the deadline": {true, func(_ time.Duration, p *proxied) haproxy.Load {
			return haproxy.Load{Clients: count(p.appRelease == 0), HTTP1: count(p.appRelease == 0), Broken: count(p.appRelease > 0)}
		}, second, 60 * second, 0, wire.Deadline},
		"a stream that the app finishes after the deadline": {true, func(now time.Duration, _ *proxied) haproxy.Load {
			return haproxy.Load{Clients: count(now < 65*second), HTTP1: count(now < 65*second)}
		}, second, 60 * second, 5 * second, wire.Finished},
	} {
		t.Run(name, func(t *testing.T) {
			p := playProxied(c.told, c.load)
			if p.turnsAway != second || !near(p.softStop, c.softStop) || p.appFinish <= p.softStop || !near(p.appRelease, c.appRelease) || !near(p.proxyRelease, p.appRelease+c.proxyStay) {
				t.Errorf("turns away %s, soft stop %s, the app's Finish %s and release %s, the proxy's release %s", p.turnsAway, p.softStop, p.appFinish, p.appRelease, p.proxyRelease)
			}
			if r := p.verdict(); r.Verdict != c.verdict || r.Cut != count(c.verdict.Warning()) {
				t.Errorf("want %s, got %s", c.verdict, r.Summary())
			}
		})
	}
}

// Each of these has one client that could still send a request, until the time given.
func TestTheAppStaysWhileTheProxyCanTakeARequest(t *testing.T) {
	const softStop, late = second + poolQuiet, 10 * second
	for name, c := range map[string]struct {
		remains           haproxy.Remains
		until, appRelease time.Duration
		verdict           wire.Verdict
	}{
		"HAProxy is slow to act on its signal": {haproxy.Remains{Listening: true}, late, late, wire.Clean},
		"a first request is half sent":         {haproxy.Remains{Unread: 1}, late, late, wire.Clean},
		"the soft stop misses a connection":    {haproxy.Remains{}, time.Hour, softStop + poolQuiet, wire.Presumed},
	} {
		t.Run(name, func(t *testing.T) {
			p := playCarried(false, func(now time.Duration, _ *proxied) Carried {
				if now >= c.until {
					return Carried{}
				}
				return Carried{Load: haproxy.Load{Clients: 1}, Remains: c.remains}
			})
			if r := p.verdict(); !near(p.softStop, softStop) || !near(p.appRelease, c.appRelease) || r.Verdict != c.verdict {
				t.Errorf("soft stop %s, the app's release %s, %s", p.softStop, p.appRelease, r.Summary())
			}
		})
	}
}
