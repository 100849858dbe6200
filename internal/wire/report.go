package wire

import (
	"fmt"
	"slices"
	"strings"
)

// Phase is a step of a drain.
type Phase string

// The phases, in order.
const (
	Detach  Phase = "detach"
	Finish  Phase = "finish"
	Release Phase = "release"
)

// Verdict is how a drain ended.
type Verdict string

const (
	// Clean means that nothing was in flight when the app got its stop signal.
	Clean Verdict = "clean"
	// Deadline means that the agent stopped waiting too soon; the Cause says why.
	Deadline Verdict = "deadline"
	// Failed means that a hook, signal or notification failed.
	Failed Verdict = "failed"
	// Interrupted means that the container died before its agent reported an end.
	Interrupted Verdict = "interrupted"
	// Skipped means that there was nothing to drain, as in a liveness restart.
	Skipped Verdict = "skipped"
)

// Verdicts lists every verdict, best first.
var Verdicts = []Verdict{Skipped, Clean, Interrupted, Failed, Deadline}

// Cause is what ended a drain. The set is closed, so it can label a metric.
type Cause string

// The causes.
const (
	CauseIdle     Cause = "idle"      // no work was left
	CauseAllClear Cause = "all-clear" // the app said so
	CauseExit     Cause = "exit"      // the app exited by itself
	CauseHandover Cause = "handover"  // new requests kept coming, and only the app can refuse them
	CauseRouted   Cause = "routed"    // traffic could still arrive when Detach ran out of time
	CauseTimeout  Cause = "timeout"   // the deadline came first
	CauseRestart  Cause = "restart"   // the pod isn't being deleted
	CauseNoReport Cause = "no-report" // the agent went silent
)

// Causes lists every cause.
var Causes = []Cause{CauseIdle, CauseAllClear, CauseExit, CauseHandover, CauseRouted, CauseTimeout, CauseRestart, CauseNoReport}

// Report is an agent's account of its drain so far. Verdict is set in Release only.
type Report struct {
	Container string `json:"container,omitempty"`
	Phase     Phase  `json:"phase,omitempty"`
	// Waiting says in words what the phase waits for.
	Waiting string `json:"waiting,omitempty"`
	Reason  Reason `json:"reason,omitempty"`
	// Detach and Finish are the time spent in each phase.
	Detach Duration `json:"detach"`
	Finish Duration `json:"finish"`

	Verdict Verdict `json:"verdict,omitempty"`
	Cause   Cause   `json:"cause,omitempty"`
	// Busy counts the connections with work in flight, and Peers names the first few.
	Busy  int    `json:"busy,omitempty"`
	Peers []Peer `json:"peers,omitempty"`
	// Idle counts the connections that were open and presumed idle.
	Idle     int      `json:"idle,omitempty"`
	Failures []string `json:"failures,omitempty"`
	// Advice says what would have given a better verdict.
	Advice string `json:"advice,omitempty"`
}

// MaxPeers keeps a verdict to a line that an Event can hold.
const MaxPeers = 5

// Peer is a client that was still connected.
type Peer struct {
	Address string `json:"address"`
	Port    uint16 `json:"port"`
	State   string `json:"state"`
}

// Merge joins the reports of a pod's containers into one: the worst verdict and the
// longest times.
func Merge(reports ...Report) Report {
	var merged Report
	var failures []string
	var detach, total Duration
	for i, r := range reports {
		detach, total = max(detach, r.Detach), max(total, r.Detach+r.Finish)
		failures = append(failures, r.Failures...)
		if i == 0 || slices.Index(Verdicts, r.Verdict) > slices.Index(Verdicts, merged.Verdict) {
			merged = r
		}
	}
	merged.Container, merged.Detach, merged.Finish, merged.Failures = "", detach, total-detach, failures
	return merged
}

// Summary is the verdict on one line, as the log and the Event give it.
func (r Report) Summary() string {
	var b strings.Builder
	fmt.Fprintf(&b, "verdict=%s cause=%s reason=%s detach=%s finish=%s busy=%d presumed-idle=%d",
		r.Verdict, r.Cause, r.Reason, r.Detach, r.Finish, r.Busy, r.Idle)
	if len(r.Peers) > 0 {
		peers := make([]string, len(r.Peers))
		for i, p := range r.Peers {
			peers[i] = fmt.Sprintf("%s on port %d (%s)", p.Address, p.Port, p.State)
		}
		fmt.Fprintf(&b, " peers=%q", strings.Join(peers, ", "))
	}
	if r.Waiting != "" {
		fmt.Fprintf(&b, " waiting=%q", r.Waiting)
	}
	if len(r.Failures) > 0 {
		fmt.Fprintf(&b, " failures=%q", strings.Join(r.Failures, "; "))
	}
	if r.Advice != "" {
		fmt.Fprintf(&b, " advice=%q", r.Advice)
	}
	return b.String()
}
