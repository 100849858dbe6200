//go:build linux

package agent

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/drainstop/drainstop/internal/drain"
	"github.com/drainstop/drainstop/internal/wire"
)

const (
	// pollPause is the shortest pause between readings, and aimPause takes its place
	// while the instant of a signal is chosen.
	pollPause = 50 * time.Millisecond
	aimPause  = time.Millisecond
	// A pause is this many times the CPU time of the reading before it, which keeps the
	// agent under a tenth of a core, up to longestPause.
	pollCost     = 12
	longestPause = 2 * time.Second
	// lastWords is the time past the deadline in which the verdict must be out.
	lastWords = 1500 * time.Millisecond
)

// hook is one run of the preStop hook. Its loop owns the state; other goroutines only
// gather observations and wake it.
type hook struct {
	plan     drain.Plan
	start    time.Time
	log      logger
	woken    chan struct{}
	word     atomic.Pointer[drain.Word]
	app      *app
	watch    *watch
	siblings *siblings
	// controller is nil for an agent that works alone.
	controller *controller
	// sent is closed when the last report has gone out.
	sent chan struct{}
	// announced is the last report that was logged, and reported the last that was sent.
	announced, reported wire.Report
	reportedAt          time.Time
}

func run(config wire.Config) error {
	h := &hook{plan: drain.Plan{Config: config}, start: time.Now(), log: logger{syscall.Stderr}, woken: make(chan struct{}, 1)}
	deadline := h.plan.Deadline(drain.Word{})
	root, err := containerRoot()
	h.app = &app{config: config, wake: h.wake}
	if err == nil {
		if fd := root.OpenLog(); fd >= 0 {
			h.log.fd = fd
		}
		h.app.server, h.app.known = root.Server(), root.HasServer()
	}
	h.app.log, h.plan.Stop = h.log, h.app.stopKind()
	time.AfterFunc(deadline+lastWords, func() {
		h.log.printf("release: verdict=%s cause=%s the agent itself was held up", wire.Deadline, wire.CauseTimeout)
		os.Exit(0)
	})

	if h.siblings, err = join(config, socketPrefix, h.wake); errors.Is(err, syscall.EADDRINUSE) {
		h.siblings.awaitFirstRun(deadline)
		return nil
	}
	ctx, cancel := context.WithDeadline(context.Background(), h.start.Add(deadline))
	defer cancel()
	h.word.Store(&drain.Word{Silent: config.Controller == nil})
	if config.Controller != nil {
		h.controller = newController(config.Controller)
		go h.controller.follow(ctx, h.start, h.log, func(w drain.Word) {
			h.word.Store(&w)
			h.wake()
		})
	}
	h.watch = newWatch(h.plan, root, h.log)
	h.release(ctx, h.loop(ctx))
	return nil
}

func (h *hook) wake() {
	select {
	case h.woken <- struct{}{}:
	default:
	}
}

func (h *hook) loop(ctx context.Context) drain.State {
	var state drain.State
	for {
		before := cpuTime()
		o, now := h.observe(state)
		last := state
		if state = state.Next(h.plan, o, now); state.Phase == wire.Release {
			return state
		}
		if state.Stop && !last.Stop {
			h.app.stop(ctx)
		}
		if state.Reacted && !last.Reacted {
			h.watch.tracker.Recount()
		}
		pause := min(max(pollPause, pollCost*(cpuTime()-before)), longestPause)
		h.announce(state.Report, o.Controller)
		if state.Phase == wire.Finish && last.Phase != wire.Finish {
			h.beginFinish(ctx, state.Report.Reason, h.plan.Deadline(o.Controller))
			h.wake()
		}
		h.siblings.publish(state)
		if state.Aiming {
			pause = aimPause
		}
		select {
		case <-h.woken:
		case <-time.After(min(pause, h.plan.Deadline(o.Controller)-time.Since(h.start))):
		}
	}
}

func (h *hook) observe(state drain.State) (drain.Observation, time.Duration) {
	o := drain.Observation{Controller: *h.word.Load(), App: h.app.observe()}
	now := time.Since(h.start)
	o.Siblings = h.siblings.observe(now, o.Controller.Answer)
	o.Traffic = h.watch.read(now)
	o.App.Closing = state.Stop && h.app.known && !h.app.stopFailed() && (h.plan.Stop == drain.StopAuto || !o.Traffic.Listening)
	return o, now
}

func (h *hook) beginFinish(ctx context.Context, reason wire.Reason, deadline time.Duration) {
	if h.plan.Stop != drain.StopNone {
		h.watch.tracker.Guard = h.app.openGuard(h.watch.ownListener())
	}
	h.watch.tracker.Mark()
	if h.appMayExit() && h.sent != nil && !h.word.Load().Silent {
		select {
		case <-h.sent:
		case <-time.After(reportPatience):
		}
	}
	go h.app.notify(ctx, notice{reason, h.start.Add(deadline).UTC().Format(time.RFC3339)})
}

// appMayExit reports whether Finish tells the app something that it may exit on. That takes
// the hook with it, and the controller can only call it clean if it knows that Finish had begun.
func (h *hook) appMayExit() bool { return h.plan.Notify != nil || h.plan.Stop == drain.StopOwn }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
