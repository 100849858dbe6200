//go:build long

package e2e

import (
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/internal/wire"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/servers"
	"github.com/drainstop/drainstop/test/tally"
)

// remedy is one way to stop a server's pods. All but the sleep have the label.
type remedy struct {
	name        string
	annotations map[string]string
}

var (
	sleep5          = remedy{name: "sleep 5"}
	labelAlone      = remedy{name: "label"}
	withProxy       = remedy{"proxy", rig.Pairs(policy.ProxyKey, "http")}
	withConnections = remedy{"connections", rig.Pairs(policy.WaitForKey, "connections")}
	withAllClear    = remedy{"proxy and all-clear", rig.Pairs(policy.ProxyKey, "http", policy.AllClearKey, "http://127.0.0.1:9090/idle")}
)

// stops is what some rollouts of one pod came to.
type stops struct {
	tally.Result
	// exits has the times from a delete to the pod's end.
	exits    spread
	verdicts []wire.Verdict
}

func (s stops) String() string {
	var verdicts []string
	for _, verdict := range s.verdicts {
		verdicts = append(verdicts, "`"+string(verdict)+"`")
	}
	return fmt.Sprintf("%d of %d | %s | %s", s.Lost, s.Sent, s.exits, strings.Join(verdicts, ", "))
}

// roll replaces a server's pod some times, under its callers.
func (r remedy) roll(t testing.TB, server servers.Server, times int, callers ...string) (s stops) {
	t.Helper()
	rig.Controller(t)
	labelled := r.name != sleep5.name
	ns := rig.New(t, policy.EnabledLabel, fmt.Sprint(labelled), "pod-security.kubernetes.io/enforce", "restricted")
	requestCPU(ns, "50m")
	app := server.App(ns)
	if app.Annotations = maps.Clone(r.annotations); !labelled {
		app.Containers[0].Lifecycle = rig.SleepHook(5)
	}
	web := ns.Deploy(app)
	clients := server.Call(ns, web, callers...)
	for range times {
		time.Sleep(2 * time.Second) // so that the pools have filled
		web.Restart()
	}
	s.Result = clients.Stop()
	t.Log(s.Result)
	for _, life := range web.Ended() {
		s.exits = append(s.exits, life.Exited.Sub(life.Deleted))
		// A job is lost work too, though its request was answered.
		s.Lost += len(life.Find("job accepted")) - len(life.Find("job done"))
		if labelled {
			verdict := ns.Verdict(life.Pod)
			s.verdicts = append(s.verdicts, verdict.Verdict)
			t.Log(life.Deleted.Format("15:04:05.000"), verdict.Summary())
		}
	}
	return s
}

// rollEach rolls the server with each remedy side by side, and prints the rows of docs/performance.md.
func rollEach(t *testing.T, server servers.Server, remedies []remedy, callers ...string) []stops {
	results, subtests := make([]stops, len(remedies)), map[string]func(*testing.T){}
	for i, r := range remedies {
		subtests[r.name] = func(t *testing.T) { results[i] = r.roll(t, server, 3, callers...) }
	}
	rig.Together(t, subtests)
	for i, r := range remedies {
		fmt.Printf("| %s | %s | %s |\n", server.Name, r.name, results[i])
	}
	return results
}

// badEnds has the Warnings that a server earns however well it was drained: one ignores its
// stop signal, and the other answers it with the exit code 1.
var badEnds = map[string]wire.Verdict{servers.Express.Name: wire.Killed, servers.PgBouncer.Name: wire.Crashed}

// TestRecipes is docs/recipes.md: each server loses nothing with its recipe, and with the label
// alone no more than with a sleep.
func TestRecipes(t *testing.T) {
	rig.Controller(t)
	// Each server has three rollouts at once, and more than two servers starve two cores. A server
	// that stalls makes its callers open dozens of connections, and each then loses a request.
	turns := make(chan struct{}, max(2, runtime.NumCPU()))
	takeTurn := func(t *testing.T) {
		t.Parallel()
		turns <- struct{}{}
		t.Cleanup(func() { <-turns })
	}
	for _, c := range []struct {
		server servers.Server
		// abrupt is whether it cuts its clients off at its end, which makes the sleep a control that must lose.
		abrupt bool
	}{
		{servers.Express, true}, {servers.ExpressNpm, true}, {servers.Gunicorn, false}, {servers.Uvicorn, false}, {servers.Tomcat, false},
		{servers.Puma, false}, {servers.Nginx, false}, {servers.GRPCGo, true}, {servers.Go, true}, {servers.GracefulGo, false},
		{servers.PgBouncer, true}, {servers.Redis, true}, {servers.Mosquitto, true},
	} {
		t.Run(c.server.Name, func(t *testing.T) {
			c.server.Image(t) // before any rollout, which loading it would starve
			takeTurn(t)
			recipe := withConnections
			if c.server.Protocol.Proxied() {
				recipe = withProxy
			}
			results := rollEach(t, c.server, []remedy{sleep5, labelAlone, recipe})
			slept, labelled, best := results[0], results[1], results[2]
			rig.LosesNothing(t, best.Result)
			if slices.ContainsFunc(best.verdicts, func(v wire.Verdict) bool { return v.Warning() && v != badEnds[c.server.Name] }) {
				t.Errorf("the recipe got the verdicts %s", best.verdicts)
			}
			if c.abrupt && slept.Lost == 0 {
				t.Error("the sleep lost nothing, so the recipe shows nothing")
			}
			// The difference of two Poisson counts is within three deviations.
			if noise := 3 * math.Sqrt(float64(labelled.Lost+slept.Lost)); float64(labelled.Lost-slept.Lost) > noise {
				t.Errorf("the label lost %d, and the sleep %d", labelled.Lost, slept.Lost)
			}
			if labelled.Lost > 0 && !slices.ContainsFunc(labelled.verdicts, func(v wire.Verdict) bool { return v != wire.Clean }) {
				t.Errorf("the label lost %d, and every verdict was clean", labelled.Lost)
			}
			if !c.server.Protocol.Proxied() && labelled.Lost > 0 && !slices.ContainsFunc(labelled.verdicts, wire.Verdict.Warning) {
				t.Errorf("the label broke %d sessions, and raised no Warning: %s", labelled.Lost, labelled.verdicts)
			}
		})
	}
	t.Run("Work after a 202", func(t *testing.T) {
		takeTurn(t)
		results := rollEach(t, servers.ExpressNpm, []remedy{sleep5, labelAlone, withProxy, withAllClear}, "-path=/jobs", "-quick=5", "-slow=0")
		if rig.LosesNothing(t, results[3].Result); results[0].Lost == 0 {
			t.Error("the sleep lost no job, so the recipe shows nothing")
		}
	})
}

// Tomcat closes a connection after 100 requests, so a busy pool leaves it within seconds. These
// connections all have the same age, and the first must close before the agent's patience ends.
// The cap leaves the pool no spare, which a burst could take up just as the pod stops.
func TestLabelWaitsForAPoolThatShrinks(t *testing.T) {
	t.Parallel()
	if s := labelAlone.roll(t, servers.Tomcat, 1, "-quick=0", "-slow=100", "-length=20ms", "-most=3"); s.Lost > 0 || s.verdicts[0] == wire.Finished || s.verdicts[0].Warning() {
		t.Errorf("want the pool gone before the stop signal, got %s", s)
	}
}

// BenchmarkGaps has a client whose requests take 70% of its time. A sleep can't aim for the gaps.
func BenchmarkGaps(b *testing.B) {
	rig.Controller(b)
	var running sync.WaitGroup
	for _, r := range []remedy{sleep5, labelAlone} {
		running.Go(func() {
			fmt.Printf("| %s | %s |\n", r.name, r.roll(b, servers.Go, 6, "-quick=0", "-slow=1", "-length=700ms"))
		})
	}
	running.Wait()
}

// The scraper never closes its connection, and the server doesn't either.
func TestAScraperDoesNotHoldThePod(t *testing.T) {
	t.Parallel()
	if s := withConnections.roll(t, servers.Go, 1, "-quick=0", "-slow=0"); s.verdicts[0] != wire.Presumed {
		t.Errorf("want the scraper's connection presumed idle, got %s", s)
	}
}

func TestPublishersDoNotCostTheTimeout(t *testing.T) {
	t.Parallel()
	if s := labelAlone.roll(t, servers.Mosquitto, 1, "-lifetime=1h"); s.exits[0] >= policy.DefaultTimeout || !s.verdicts[0].Warning() {
		t.Errorf("want the pod gone before its timeout, with a Warning for the publishers that were cut: %s", s)
	}
}

func TestSignalsPassThroughLaunchers(t *testing.T) {
	t.Parallel()
	for _, server := range []servers.Server{servers.ExpressNpm, servers.ExpressYarn} {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			ns := byWebhook.namespace(t)
			app := server.App(ns)
			app.Annotations = rig.Pairs(policy.NotifyKey, "signal:USR2")
			web := ns.Deploy(app)
			web.Scale(0)
			if life := web.Ended()[0]; len(life.Find("got SIGUSR2")) != 1 {
				t.Errorf("the server wasn't notified: %s", ns.Verdict(life.Pod).Summary())
			}
		})
	}
}
