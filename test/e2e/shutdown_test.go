//go:build long

package e2e

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
	"github.com/drainstop/drainstop/test/rig"
)

var shutdowns = flag.Int("shutdowns", 2, "shutdowns for each path in TestNodeShutdown")

// Each path has shutdowns of its own. All three loads at once can be more than two cores serve,
// and requests then time out on the pods that stay.
func TestNodeShutdown(t *testing.T) {
	// The controls need only lose, and a lower rate spares the machine.
	const rate, controlRate = "100", "20"
	t.Run("ClusterIP", func(t *testing.T) {
		ns, node := byWebhook.namespace(t), rig.Graceful(t, rig.SpareNode, spotGrace)
		labelled := newSpotApp(ns, plainApp(ns, "labelled"))
		stock, sleep := newSpotApp(ns, withoutAgent(plainApp(ns, "stock"))), newSpotApp(ns, sleepingApp(ns, "sleep"))
		// It needs 4 s after SIGTERM, and a request keeps the drain going until its deadline.
		slow := newSpotApp(ns, plainApp(ns, "slow", "-linger", "4s"))
		shutdownTrial{node: node, drained: labelled, controls: []*spotApp{stock, sleep}, slow: slow}.run(t, func() {
			labelled.loadQuickAndSlow(labelled.URL("/"), "-rate", rate)
			stock.loadQuickAndSlow(stock.URL("/"), "-rate", controlRate)
			sleep.loadQuickAndSlow(sleep.URL("/"), "-rate", controlRate)
		})
	})
	t.Run("proxy", func(t *testing.T) {
		ns, node := byWebhook.namespace(t), rig.Graceful(t, rig.SpareNode, spotGrace)
		proxied, sleep := newSpotApp(ns, rig.Proxied(plainApp(ns, "proxied"))), newSpotApp(ns, sleepingApp(ns, "sleep"))
		shutdownTrial{node: node, drained: proxied, controls: []*spotApp{sleep}}.run(t, func() {
			proxied.loadQuickAndSlow(proxied.URL("/"), "-rate", rate, "-pooled")
			sleep.loadQuickAndSlow(sleep.URL("/"), "-rate", controlRate, "-pooled")
		})
	})
	t.Run("Traefik", func(t *testing.T) {
		ns, node := byWebhook.namespace(t), rig.Graceful(t, rig.SpareNode, spotGrace)
		traefik := ns.Traefik(rig.Traefik{})
		fronted, sleep := newSpotApp(ns, plainApp(ns, "fronted")), newSpotApp(ns, sleepingApp(ns, "sleep"))
		toFronted, toSleep := traefik.Route(fronted.Workload), traefik.Route(sleep.Workload)
		traefik.Witness()
		traefik.Sync(fronted.Workload)
		shutdownTrial{node: node, drained: fronted, controls: []*spotApp{sleep}}.run(t, func() {
			fronted.loadQuickAndSlow(toFronted, "-rate", rate, "-pooled")
			sleep.loadQuickAndSlow(toSleep, "-rate", controlRate, "-pooled")
		})
	})
}

func sleepingApp(ns *rig.Namespace, name string) rig.App {
	app := withoutAgent(plainApp(ns, name))
	app.Containers[0].Lifecycle = rig.SleepHook(10)
	return app
}

// shutdownTrial takes an app under load and its controls through the same shutdowns.
type shutdownTrial struct {
	node     *rig.Node
	drained  *spotApp
	controls []*spotApp
	// slow, if there is one, is held until its deadline.
	slow *spotApp
}

// run starts new clients for each shutdown. A pool that is older than the doomed pod would never reach it.
func (s shutdownTrial) run(t *testing.T, startClients func()) {
	node, slow, all := s.node, s.slow, append(slices.Clone(s.controls), s.drained)
	var delays []time.Duration
	for round := range *shutdowns {
		if deadline, has := t.Deadline(); has && time.Until(deadline) < time.Minute {
			t.Errorf("there was time for only %d shutdowns; raise -timeout", round)
			if round == 0 {
				return
			}
			break
		}
		// The slow app makes a shutdown take the node's whole time, so it is only in the first few.
		withSlow := slow != nil && round < 3
		if withSlow {
			placeOn(node.Name, append(all, slow)...)
			slow.keepBusy()
		} else {
			placeOn(node.Name, all...)
		}
		time.Sleep(2 * time.Second) // so that kube-proxy has the new pods
		startClients()
		time.Sleep(4 * time.Second) // so that Traefik has them, and slow requests are in flight
		shown := node.ShutDown()
		t.Logf("shutdown %d at %s took %.1fs", round+1, shown.Format("15:04:05.000"), time.Since(shown).Seconds())
		s.drained.wantDrained(t, shown, wire.ReasonNodeShutdown)
		delays = append(delays, s.drained.left(rig.IPv4Slices).Sub(shown))
		if withSlow {
			wantTimeAfterSignal(t, slow, shown)
		}
		node.Cancel()
		for _, a := range all {
			a.result()
		}
	}
	slices.Sort(delays)
	t.Logf("pods left their slices %s after the node's condition at the median, and %s at most", delays[len(delays)/2], delays[len(delays)-1])
	t.Log(s.drained.Name + ":")
	rig.LosesNothing(t, s.drained.result())
	for _, a := range s.controls {
		t.Log(a.Name + ":")
		rig.Loses(t, a.result())
	}
}

// wantTimeAfterSignal checks an app that the drain held for as long as it could.
func wantTimeAfterSignal(t *testing.T, a *spotApp, shown time.Time) {
	t.Helper()
	life := a.ended()
	verdict, signals := a.ns.Verdict(life.Pod), life.Find("got SIGTERM")
	if len(signals) != 1 {
		t.Fatalf("want one SIGTERM:%s", story(life, shown))
	}
	t.Logf("%s got SIGTERM after %.2fs: %s", life.Pod.Name, signals[0].At.Sub(shown).Seconds(), verdict.Summary())
	if len(life.Find("lingered;")) != 1 || life.Find("lingered;")[0].At.Sub(shown) > spotGrace {
		t.Errorf("the app didn't get its 4 s before the node's time was up:%s", story(life, shown))
	}
	wantIn(t, verdict.Advice, "kubeletStops.shutdownGrace")
}
