package record

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/drainstop/drainstop/internal/wire"
)

var pod = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: "shop", Name: "web-1", UID: "1"}

func TestEachVerdictHasItsEvent(t *testing.T) {
	seen := map[string]bool{"": true}
	for _, verdict := range wire.Verdicts {
		e := Entry{Pod: pod, Workload: "Deployment/web", Report: wire.Report{Verdict: verdict, Cut: 2}, Sort: Verdict}
		event := e.VerdictEvent("")
		if seen[event.Reason] || (event.Type == corev1.EventTypeWarning) != verdict.Warning() {
			t.Errorf("%s is a %s Event with the reason %q", verdict, event.Type, event.Reason)
		}
		seen[event.Reason], e.At = true, event.LastTimestamp.UTC()
		if got := Read(*event, *Warning(pod, "Other", "not a drain's")); !reflect.DeepEqual(got, []Entry{e}) {
			t.Errorf("wrote %+v, and read %+v", e, got)
		}
		if !Read(*e.VerdictEvent("app/0"))[0].Restart {
			t.Errorf("a restart's %s passes for a termination's", verdict)
		}
	}
}

// During an upgrade a replica of each release may record the same drain.
func TestNamesAreThoseOfTheFirstRelease(t *testing.T) {
	if got := Key(pod, Verdict, "").Name; got != "web-1.39338b57329774b1" {
		t.Error(got)
	}
}

func TestWarn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := fake.NewClientBuilder().Build()
		store := NewStore(api, api, logr.Discard())
		go func() { _ = store.Start(t.Context()) }()
		for range 2 {
			store.Warn(pod, "Odd", "bad\x1b[2J\n"+strings.Repeat("é", 1000))
			store.Warn(About("v1", "Node", &metav1.ObjectMeta{Name: "node1"}), "Odd", "it has no namespace")
			synctest.Wait()
		}
		var events corev1.EventList
		if err := api.List(t.Context(), &events); err != nil || len(events.Items) != 2 {
			t.Fatalf("%d Events, %v", len(events.Items), err)
		}
		for _, e := range events.Items {
			if e.Namespace == "" || e.Type != corev1.EventTypeWarning || len(e.Message) > longestMessage || !utf8.ValidString(e.Message) || strings.ContainsAny(e.Message, "\x1b\n") {
				t.Errorf("wrote %+v", e)
			}
		}
	})
}

func withBacklog(t *testing.T, test func(*testing.T, *Backlog)) {
	synctest.Test(t, func(t *testing.T) {
		b := newBacklog(logr.Discard())
		go func() { _ = b.Start(t.Context()) }()
		test(t, b)
	})
}

func key(n int) types.NamespacedName { return types.NamespacedName{Name: fmt.Sprint(n)} }

func TestFailingTasksAreRetriedForAWhileAndHoldUpNoOther(t *testing.T) {
	withBacklog(t, func(t *testing.T, b *Backlog) {
		began := time.Now()
		var done, lateAttempts atomic.Int32
		for n := range 2 * Workers {
			b.Add(key(n), 0, func(context.Context) error {
				if time.Since(began) > patience+LongestPause {
					lateAttempts.Add(1)
				}
				if n == 0 || time.Since(began) < time.Minute {
					return errors.New("exceeded quota")
				}
				done.Add(1)
				return nil
			})
		}
		synctest.Wait()
		if <-b.Add(key(-1), 0, func(context.Context) error { return nil }); time.Since(began) > 0 {
			t.Error("a task waited behind those that fail")
		}
		if time.Sleep(time.Hour); done.Load() != 2*Workers-1 || lateAttempts.Load() > 0 {
			t.Errorf("%d were done, and %d attempts came too late", done.Load(), lateAttempts.Load())
		}
	})
}

func TestTasksOfOneEventRunInTurn(t *testing.T) {
	withBacklog(t, func(t *testing.T, b *Backlog) {
		ran := make(chan string, 5)
		task := func(name string, takes time.Duration) Task {
			return func(context.Context) error { time.Sleep(takes); ran <- name; return nil }
		}
		b.Replace(key(1), task("slow", 5*time.Second))
		synctest.Wait()
		b.Replace(key(1), task("replaced", 0))
		b.Replace(key(1), task("last", 0))
		b.Add(key(1), 0, task("not added", 0))
		b.Add(key(2), time.Second, task("dropped", 0))
		b.Drop(key(2))
		time.Sleep(time.Minute)
		if got := []string{<-ran, <-ran}; got[0] != "slow" || got[1] != "last" || len(ran) > 0 {
			t.Errorf("ran %v, and %d more", got, len(ran))
		}
	})
}
