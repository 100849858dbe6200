package drain

import (
	"slices"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

// Container is what is known of one container that had an agent, and was running when its
// pod began to go.
type Container struct {
	Name string
	// Report is its agent's latest, or nil if none was heard.
	Report *wire.Report
	// Current is whether the Report is from the termination message, and so shows the moment
	// before the container ended. One that came over the network may be long out of date.
	Current bool
	// Running is set by an agent, which judges before the end. Otherwise End is how the
	// container ended, or nil if the kubelet never said.
	Running bool
	End     *End
	// Mode is the pod's, as the controller knows it. It counts only where there is no Report.
	Mode wire.Mode
}

// End is how a container ended, as its status gives it.
type End struct {
	Code int32
	OOM  bool
	At   time.Time
}

// Judge gives a pod's verdict: the worst of its containers', with the longest times. The
// agent calls it at the release, for its log, and the controller when the pod has ended.
func Judge(containers ...Container) wire.Report {
	pod := wire.Report{Verdict: wire.Skipped, Cause: wire.CauseExit}
	var failures, live []string
	var exits []wire.Exit
	var detach, total wire.Duration
	var cut, cutInProxy int
	for _, c := range shareOldVerdict(containers) {
		r := c.judge()
		if r.Evidence == nil || !r.Evidence.Last {
			detach, total = max(detach, r.Detach), max(total, r.Detach+r.Finish)
		}
		for _, failure := range r.Failures {
			if !slices.Contains(failures, failure) {
				failures = append(failures, failure)
			}
		}
		exits = append(exits, r.Exits...)
		if r.Evidence != nil && r.Evidence.Proxy {
			cutInProxy = r.Cut
		} else {
			cut += r.Cut
		}
		live = append(live, r.Live...)
		if worse(r, pod) {
			pod = r
		}
	}
	pod.Container, pod.Phase, pod.Evidence = "", wire.Release, nil
	pod.Detach, pod.Finish, pod.Failures, pod.Exits, pod.Cut = detach, total-detach, failures, exits, max(cut, cutInProxy)
	pod.Live = slices.Compact(slices.Sorted(slices.Values(live)))
	return pod
}

// shareOldVerdict serves agents of format version 1. Only one of a pod's agents reported its
// release, and spoke for all, so the other containers are given its Report.
func shareOldVerdict(containers []Container) []Container {
	i := slices.IndexFunc(containers, func(c Container) bool { return c.released() && c.Report.Evidence == nil })
	if i < 0 {
		return containers
	}
	shared := slices.Clone(containers)
	for j := range shared {
		shared[j].Report, shared[j].Current = containers[i].Report, false
	}
	return shared
}

func (c Container) released() bool { return c.Report != nil && c.Report.Phase == wire.Release }

// outcome is a verdict with its cause.
type outcome struct {
	verdict wire.Verdict
	cause   wire.Cause
}

func (c Container) judge() wire.Report {
	var r wire.Report
	if c.Report != nil {
		r = *c.Report
	}
	var result outcome
	switch {
	case c.stockMode().Stock():
		result, r.Cut = c.judgeStock(r)
	case c.released() || c.Running:
		result, r.Cut = c.judgeRelease(r)
	default:
		result, r.Cut = c.judgeEarlyEnd(r)
	}
	if result.verdict == wire.Clean && !c.released() && !c.Running {
		r.Busy, r.Peers, r.Waiting = 0, nil, ""
	}
	r.Exits = nil
	if c.End != nil {
		r.Exits = []wire.Exit{{Container: c.Name, Code: c.End.Code, OOM: c.End.OOM, AfterSignal: c.afterSignal()}}
	}
	// An agent of format version 1 gave advice that its evidence, which it didn't send, supports.
	keepAdvice := r.Evidence == nil && r.Verdict == result.verdict
	r.Container, r.Verdict, r.Cause = c.Name, result.verdict, result.cause
	if !keepAdvice {
		r.Advice = advise(r)
	}
	return r
}

// judgeEarlyEnd judges a container that ended before its agent released it, or whose agent
// was never heard from. An app that exits takes the hook with it. In Finish, with code 0,
// that is its way of giving the all-clear.
func (c Container) judgeEarlyEnd(r wire.Report) (result outcome, cut int) {
	// A living agent renews its message every second. If it died first, the kubelet sent the
	// stop signal, and the app's exit is no all-clear.
	const renewed = 3 * time.Second
	if c.Current && c.End != nil && c.End.At.Sub(r.Evidence.At) > renewed {
		c.Current = false
	}
	if c.Current {
		cut = lost(r)
	}
	switch {
	case c.End != nil && c.End.OOM:
		return outcome{wire.Interrupted, wire.CauseOOM}, cut
	case c.End == nil || c.End.Code != 0 || r.Phase != wire.Finish:
		return outcome{wire.Interrupted, wire.CauseNoReport}, cut
	case !c.Current && r.Busy > 0:
		// The agent may have given up on that work, in a report that was lost.
		return outcome{wire.Interrupted, wire.CauseNoReport}, 0
	case cut > 0:
		return outcome{wire.Interrupted, wire.CauseExit}, cut
	case len(r.Failures) > 0:
		return outcome{wire.Failed, wire.CauseExit}, 0
	case !c.Current:
		return outcome{wire.Presumed, wire.CauseExit}, 0
	case r.Evidence.Routed || r.Evidence.Arriving || r.Evidence.Fronted:
		return outcome{wire.Deadline, wire.CauseRouted}, 0
	case r.Evidence.Unending:
		return outcome{wire.Presumed, wire.CauseRouted}, 0
	case r.Evidence.Raced:
		return outcome{wire.Presumed, wire.CauseIdle}, 0
	case r.Idle > 0 || r.Evidence.Outstanding == wire.GateHook || r.Evidence.Outstanding == wire.GateInstant:
		// The container's own hook ended with it, or never began.
		return outcome{wire.Presumed, wire.CauseExit}, 0
	case r.Evidence.Unwatched && r.Evidence.Outstanding != wire.GateAllClear && r.Evidence.Outstanding != wire.GateNotify:
		return outcome{wire.Unwatched, wire.CauseNoPort}, 0
	}
	return outcome{wire.Clean, wire.CauseExit}, 0
}

// judgeRelease judges a container that got its stop signal: by what the agent left to the
// app, by what became of that, and by how the app ended.
func (c Container) judgeRelease(r wire.Report) (result outcome, cut int) {
	watched := c.Current && c.End != nil && r.Evidence.Aftermath != nil
	if watched {
		cut = lost(r)
	}
	result = atRelease(r)
	leftWork := result.verdict == wire.Deadline && r.Evidence != nil && leftOnlyWork(r.Evidence)
	switch {
	case cut > 0 && !result.verdict.Warning() && r.Evidence.Proxy:
		result = outcome{wire.Interrupted, wire.CauseExit}
	case cut > 0 && !result.verdict.Warning():
		// A request came on a connection that had looked idle.
		result = outcome{wire.Deadline, wire.CauseHandover}
	case leftWork && watched && (c.diedUnderStreams() || c.brokeSessions()):
	case leftWork && watched && cut == 0 && len(r.Failures) > 0:
		result = outcome{wire.Failed, wire.CauseIdle}
	case leftWork && watched && cut == 0 && r.Evidence.Unending && r.Evidence.HandedOver:
		// The app finished what it had, but its clients kept sending and the route still led here.
		result.cause = wire.CauseRouted
	case leftWork && watched && cut == 0:
		result.verdict = wire.Finished
	}

	const killed = 128 + 9
	switch {
	case c.Running:
	case c.End != nil && c.End.OOM:
		result = outcome{wire.Killed, wire.CauseOOM}
	case c.End != nil && c.End.Code == killed, r.Evidence != nil && r.Evidence.Killed:
		result = outcome{wire.Killed, wire.CauseGrace}
	case result.verdict.Warning():
	case c.End == nil:
		result = outcome{wire.Presumed, wire.CauseEndUnknown}
	case c.endIsAmbiguous():
		if result.verdict == wire.Clean {
			result = outcome{wire.Presumed, wire.CauseExit}
		}
	case !c.endedWell():
		result = outcome{wire.Crashed, wire.CauseExit}
	}
	return result, cut
}

// atRelease is the verdict by what the agent knew when it let the container go.
func atRelease(r wire.Report) outcome {
	e := r.Evidence
	if e == nil {
		if r.Verdict == wire.Clean && r.Idle > 0 {
			return outcome{wire.Presumed, wire.CauseIdle}
		}
		return outcome{r.Verdict, r.Cause}
	}
	cause := wire.CauseIdle
	if e.AllClear {
		cause = wire.CauseAllClear
	}
	switch {
	case e.Outstanding != "":
		return outcome{wire.Deadline, wire.CauseTimeout}
	case e.Routed || e.Arriving || e.Fronted:
		return outcome{wire.Deadline, wire.CauseRouted}
	case e.HandedOver:
		return outcome{wire.Deadline, wire.CauseHandover}
	case len(r.Failures) > 0:
		return outcome{wire.Failed, cause}
	case e.Last || e.Unwatched && !e.AllClear:
		// Any container that did see something has the say over this one.
		return outcome{wire.Unwatched, wire.CauseNoPort}
	case e.Unending:
		return outcome{wire.Presumed, wire.CauseRouted}
	case r.Idle > 0 || e.Raced:
		// An all-clear speaks for the app's work. It can't say that no client is about to send.
		return outcome{wire.Presumed, wire.CauseIdle}
	}
	return outcome{wire.Clean, cause}
}

func isWork(gate wire.Gate) bool {
	return gate == wire.GateWork || gate == wire.GateServer || gate == wire.GateSessions
}

// leftOnlyWork reports whether all that the agent left undone is something that the app can
// make good: requests on connections that it already has.
func leftOnlyWork(e *wire.Evidence) bool {
	return !e.Routed && !e.Arriving && !e.Fronted && (e.Outstanding == "" || isWork(e.Outstanding))
}

// lost counts the connections whose work died with a container that has ended.
func lost(r wire.Report) int {
	if a := r.Evidence.Aftermath; a != nil {
		return a.Busy + a.Dropped
	}
	return 0
}

// diedUnderStreams reports that an HTTP/2 server was ended by its stop signal, without winding
// down. One answer on such a connection hides its other requests, so a count of none cut
// doesn't show that they were finished.
func (c Container) diedUnderStreams() bool {
	e := c.Report.Evidence
	// A container that had no connection of its own was never followed, and has no time.
	return e.Protocol == wire.ProtocolGRPC && c.End.Code != 0 && !e.Aftermath.WoundDown && e.Aftermath.For > 0
}

// brokeSessions reports that a database or broker ended, without winding down, under clients
// that kept sending. It may have answered every command, but nothing told its clients to leave,
// so each finds its session broken at the next one.
func (c Container) brokeSessions() bool {
	e := c.Report.Evidence
	return e.Protocol == wire.ProtocolSession && e.HandedOver && !e.Aftermath.WoundDown && e.Aftermath.For > 0
}

// goSignalled is the exit code of a Go program that is PID 1 and doesn't handle its stop signal.
const goSignalled = 2

// endIsAmbiguous reports an exit that may be death by the stop signal, or an error. Ruby and npm
// exit with 1 for both. So does Go with 2, if it is as late as an overloaded kubelet's signal can be.
func (c Container) endIsAmbiguous() bool {
	const latestSignal = 10 * time.Second
	e, after := c.Report.Evidence, c.afterSignal()
	switch {
	case e == nil || c.endedWell():
		return false
	case c.End.Code == goSignalled:
		return e.Go && after.Std() <= latestSignal && (e.Aftermath == nil || !e.Aftermath.WoundDown)
	}
	return c.End.Code == 1 && (e.Ruby || e.Launcher)
}

// endedWell reports whether the app exited with 0, or died of its stop signal. Many do, once
// they have nothing left to finish.
func (c Container) endedWell() bool {
	const signalled = 128
	const hup, interrupt, quit, term = 1, 2, 3, 15
	if c.End.Code != goSignalled {
		return c.End.Code == 0 || slices.Contains([]int32{hup, interrupt, quit, term}, c.End.Code-signalled)
	}
	// A panic exits with 2 as well, so only an exit that follows the signal at once counts.
	// The time is taken from the release, and a busy kubelet needs a second or so to send the signal.
	after := c.afterSignal()
	return after == nil || c.Report.Evidence.Go && after.Std() <= 2*time.Second
}

func (c Container) afterSignal() *wire.Duration {
	if !c.released() || c.Report.Evidence == nil {
		return nil
	}
	// The end's time is rounded down to the second.
	return new(wire.Duration(max(0, c.End.At.Sub(c.Report.Evidence.At.Truncate(time.Second)))))
}
