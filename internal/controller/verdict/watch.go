package verdict

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/drainstop/drainstop/internal/inject"
	"github.com/drainstop/drainstop/internal/kube"
	"github.com/drainstop/drainstop/internal/record"
)

// A finalizer can keep a pod for longer than the cluster keeps its verdict's Event. A replica
// that starts then can't tell that the verdict was given, so it leaves alone any pod that
// ended more than longAgo. Clusters keep Events for an hour by default.
const longAgo = 5 * time.Minute

// watcher follows pods to their end. An informer calls its methods one at a time.
type watcher struct {
	*Recorder
	// going has each terminating pod until its object is gone.
	going map[types.UID]*termination
}

type termination struct {
	first     *corev1.Pod
	start     Start
	concluded bool
}

// Watch returns the handler of pod events that gives verdicts, and that warns of a new pod's
// bad settings.
func (r *Recorder) Watch() cache.ResourceEventHandler {
	return &watcher{r, map[types.UID]*termination{}}
}

func (w *watcher) OnAdd(object any, initial bool) {
	pod := object.(*corev1.Pod)
	if !initial && inject.Reports(pod.Annotations) {
		w.warn(pod)
	}
	w.see(nil, pod)
}

func (w *watcher) OnUpdate(oldObject, object any) {
	before, pod := oldObject.(*corev1.Pod), object.(*corev1.Pod)
	if before.UID == pod.UID {
		w.outlived(before, pod)
		w.see(before, pod)
		return
	}
	// The watch was down while a pod was replaced by one of the same name.
	w.OnDelete(cache.DeletedFinalStateUnknown{Obj: before})
	w.OnAdd(pod, false)
}

func (w *watcher) OnDelete(object any) {
	stale, unwatched := object.(cache.DeletedFinalStateUnknown)
	if unwatched {
		object = stale.Obj
	}
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	t := w.going[pod.UID]
	delete(w.going, pod.UID)
	if t == nil && inject.Reports(pod.Annotations) {
		t = &termination{first: pod, start: StartOf(pod)}
		if !t.start.Going() {
			// The watch missed the whole termination.
			t.start.Termination = kube.Termination{Why: kube.Delete, Since: time.Now(), Until: time.Now()}
		}
	}
	if t != nil && !t.concluded {
		w.conclude(t.first, pod, t.start, unwatched)
	}
}

// see takes a version of a pod, and the version before it if this replica saw one.
func (w *watcher) see(before, pod *corev1.Pod) {
	if !kube.TerminationOf(pod).Going() {
		return
	}
	t := w.going[pod.UID]
	if t == nil {
		if !inject.Reports(pod.Annotations) {
			return
		}
		t = begin(before, pod)
		w.going[pod.UID] = t
	}
	if !t.concluded && Ended(pod) {
		t.concluded = true
		w.conclude(t.first, pod, t.start, false)
	}
}

func begin(before, pod *corev1.Pod) *termination {
	t := &termination{first: pod, start: StartOf(pod)}
	if before != nil {
		t.start.Running = running(before, pod)
		return t
	}
	t.concluded = Ended(pod) && time.Since(endedAt(pod)) > longAgo
	if t.start.Grace() == 0 && pod.DeletionTimestamp != nil {
		// This may be the kubelet's last delete, so the first may be a whole grace period older.
		t.start.Since = t.start.Since.Add(-longestDrain(pod, t.start.Termination).Std())
	}
	return t
}

func endedAt(pod *corev1.Pod) time.Time {
	latest := kube.TerminationOf(pod).Since
	for _, name := range withAgent(pod) {
		if end := endOf(stateOf(pod, name)); end != nil && end.At.After(latest) {
			latest = end.At
		}
	}
	return latest
}

func (w *watcher) warn(pod *corev1.Pod) {
	const mostWarnings = 5
	_, problems := w.defaults(pod).Parse(pod.Annotations, &pod.Spec)
	for _, p := range problems[:min(len(problems), mostWarnings)] {
		w.Events.Warn(record.AboutPod(pod), record.ReasonBadSetting, p.Error()+". The default applies.")
	}
}
