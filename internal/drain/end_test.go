package drain

import (
	"testing"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

func TestRubyExitsWithOneOnItsStopSignal(t *testing.T) {
	for name, c := range map[string]struct {
		evidence wire.Evidence
		code     int32
		want     wire.Verdict
	}{
		"idle":             {wire.Evidence{Ruby: true}, 1, wire.Presumed},
		"finished":         {wire.Evidence{Ruby: true, HandedOver: true, Aftermath: &wire.Aftermath{}}, 1, wire.Finished},
		"with work undone": {wire.Evidence{Ruby: true, HandedOver: true, Aftermath: &wire.Aftermath{Busy: 1}}, 1, wire.Deadline},
		"another code":     {wire.Evidence{Ruby: true}, 3, wire.Crashed},
		"npm":              {wire.Evidence{Launcher: true}, 1, wire.Presumed},
		"another runtime":  {wire.Evidence{}, 1, wire.Crashed},
	} {
		report := &wire.Report{Phase: wire.Release, Evidence: &c.evidence}
		if got := Judge(Container{Report: report, Current: true, End: &End{Code: c.code}}); got.Verdict != c.want {
			t.Errorf("%s: want %s: %s", name, c.want, got.Summary())
		}
	}
}

func TestGoExitsWithTwoOnItsStopSignal(t *testing.T) {
	for name, c := range map[string]struct {
		evidence wire.Evidence
		after    time.Duration
		want     wire.Verdict
	}{
		"at once":                     {wire.Evidence{Go: true}, time.Second, wire.Clean},
		"under an overloaded kubelet": {wire.Evidence{Go: true}, 4 * time.Second, wire.Presumed},
		"a panic while winding down":  {wire.Evidence{Go: true, Aftermath: &wire.Aftermath{WoundDown: true}}, 4 * time.Second, wire.Crashed},
		"a panic much later":          {wire.Evidence{Go: true}, 20 * time.Second, wire.Crashed},
		"another runtime":             {wire.Evidence{}, time.Second, wire.Crashed},
	} {
		report := &wire.Report{Phase: wire.Release, Evidence: &c.evidence}
		if got := Judge(Container{Report: report, Current: true, End: &End{Code: 2, At: c.evidence.At.Add(c.after)}}); got.Verdict != c.want {
			t.Errorf("%s: want %s: %s", name, c.want, got.Summary())
		}
	}
}

func TestWhetherAnswersShowThatWorkWasFinished(t *testing.T) {
	for name, c := range map[string]struct {
		protocol  wire.Protocol
		code      int32
		woundDown bool
		want      wire.Verdict
	}{
		"died of its signal":     {wire.ProtocolGRPC, 143, false, wire.Deadline},
		"wound down, as a JVM":   {wire.ProtocolGRPC, 143, true, wire.Finished},
		"exited by itself":       {wire.ProtocolGRPC, 0, false, wire.Finished},
		"HTTP/1.1 hides nothing": {wire.ProtocolHTTP, 143, false, wire.Finished},
		"sessions were broken":   {wire.ProtocolSession, 0, false, wire.Deadline},
		"sessions were seen out": {wire.ProtocolSession, 0, true, wire.Finished},
	} {
		evidence := &wire.Evidence{Protocol: c.protocol, HandedOver: true, Aftermath: &wire.Aftermath{For: wire.Duration(time.Second), WoundDown: c.woundDown}}
		report := &wire.Report{Phase: wire.Release, Evidence: evidence}
		if got := Judge(Container{Report: report, Current: true, End: &End{Code: c.code}}); got.Verdict != c.want {
			t.Errorf("%s: want %s: %s", name, c.want, got.Summary())
		}
	}
}
