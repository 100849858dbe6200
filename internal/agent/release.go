//go:build linux

package agent

import (
	"context"
	"time"

	"github.com/drainstop/drainstop/internal/drain"
	"github.com/drainstop/drainstop/internal/wire"
)

// How long a report may take.
const (
	reportPatience = time.Second
	silentPatience = 200 * time.Millisecond
)

// verdictPatience is how long the pod waits for its verdict to be heard, with left until the
// deadline. A controller that has been answering may be busy with a wave of drains, and
// would call one whose verdict it missed interrupted. One that is away gets little time.
func verdictPatience(w drain.Word, left time.Duration) time.Duration {
	switch {
	case w.Silent:
		return silentPatience
	case w.Answer == nil || !w.Answer.Deleting:
		return reportPatience
	}
	return max(reportPatience, min(answerTimeout, left))
}

// announce logs what the drain waits for when that changes, and tells the controller.
func (h *hook) announce(r wire.Report, word drain.Word) {
	// What a phase's first reading waits for is left over from the phase before.
	entered := r.Phase != h.announced.Phase
	switch {
	case entered && r.Phase == wire.Finish:
		h.log.printf("finish: detached after %s, with %d connections busy and %d idle", r.Detach, r.Busy, r.Idle)
	case entered || r.Waiting != h.announced.Waiting:
		h.log.printf("%s: waiting for %s", r.Phase, r.Waiting)
	}
	h.announced = r

	// Until the controller has answered, this may be a restart, which has no progress.
	due := r.Phase != h.reported.Phase || r.Waiting != h.reported.Waiting && time.Since(h.reportedAt) > reportPause
	// The first reading of Finish often ends it, and the verdict then says all.
	due = due && (!entered || r.Phase != wire.Finish || h.appMayExit())
	if due && word.Answer != nil && !word.Silent && !h.plan.IsLast() {
		h.reported, h.reportedAt = r, time.Now()
		r.Verdict, r.Cause, r.Advice = "", "", ""
		// Each waits for the one before it, so that none overwrites a later one.
		earlier, sent := h.sent, make(chan struct{})
		h.sent = sent
		go func() {
			defer close(sent)
			if earlier != nil {
				<-earlier
			}
			h.controller.report(r, reportPatience)
		}()
	}
}

// release gives the verdict, and sees to what must outlast the hook.
func (h *hook) release(ctx context.Context, state drain.State) {
	restart := state.Report.Verdict == wire.Skipped
	leader := h.siblings.leader()
	h.siblings.publish(state)
	h.app.explainUnclear()
	switch {
	case restart || leader == h.plan.Container:
		h.giveVerdict(state.Report, restart)
	case h.plan.IsLast() && state.Report.Waiting != "":
		h.log.printf("release: gave up waiting for %s", state.Report.Waiting)
	case h.plan.IsLast():
		h.log.printf("release: after %s; no other container is left to wait for", state.Report.Detach+state.Report.Finish)
	default:
		h.log.printf("release: after %s; the pod's verdict is in the log of container %s", state.Report.Detach+state.Report.Finish, leader)
	}

	if restart && h.plan.Hook != nil {
		if err := runHook(ctx, h.plan.Hook); err != nil {
			h.log.printf("the container's own hook: %v", err)
		}
	}
	if state.Ready {
		h.app.settle()
	}
	if answer := h.word.Load().Answer; !restart && (answer == nil || !answer.Deleting) {
		h.app.removeFiles() // this may have been a restart, and the app was notified
	}

	var after afterHook
	if root, err := containerRoot(); err == nil && h.plan.Signal != wire.SignalNone && len(root.Stranded()) > 0 {
		h.log.printf("release: PID 1 is a shell that would swallow SIGTERM, so its children get it too")
		after.Forward = true
	}
	if len(h.plan.Last) > 0 && !h.plan.IsLast() && !restart {
		after.Beacon = &status{Container: h.plan.Container, Released: true, Report: state.Report}
	}
	if after != (afterHook{}) {
		if err := startLinger(after, h.siblings.listener); err != nil {
			h.log.printf("release: %v", err)
		}
	}
}

func (h *hook) giveVerdict(r wire.Report, restart bool) {
	if !restart {
		r = wire.Merge(append([]wire.Report{r}, h.siblings.reports()...)...)
		r.Container, r.Phase = h.plan.Container, wire.Release
	}
	h.log.printf("release: %s", r.Summary())
	if word := *h.word.Load(); h.controller != nil {
		h.controller.report(r, verdictPatience(word, h.plan.Deadline(word)-time.Since(h.start)))
	}
}
