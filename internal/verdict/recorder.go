package verdict

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/drainstop/drainstop/internal/wire"
	"github.com/drainstop/drainstop/internal/workload"
)

// Recorder writes the record. It caches no Events, which would outnumber the pods.
type Recorder struct {
	Writer   client.Writer
	Live     client.Reader
	Workload func(context.Context, *corev1.Pod) workload.Workload
	Log      logr.Logger
}

// ErrInvalid is the cause of an error that the report itself is to blame for.
var ErrInvalid = errors.New("the report is invalid")

const (
	// A write is tried for long enough to see the API server through a restart.
	writePatience, writePause = 2 * time.Minute, 500 * time.Millisecond
	// longestHold is how long an agent waits for its verdict to be stored.
	longestHold = 300 * time.Millisecond
)

// Report records what a pod's agent says.
func (r *Recorder) Report(ctx context.Context, pod *corev1.Pod, report wire.Report) error {
	i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == report.Container })
	final := report.Phase == wire.Release
	switch {
	case !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == report.Container }):
		return fmt.Errorf("%w: the pod has no container %q", ErrInvalid, report.Container)
	case final && Reasons[report.Verdict] == "", !final && report.Phase != wire.Detach && report.Phase != wire.Finish:
		return fmt.Errorf("%w: it has no known phase and verdict", ErrInvalid)
	case !final && pod.DeletionTimestamp == nil:
		return fmt.Errorf("%w: the pod isn't being deleted", ErrInvalid)
	case !final:
		return r.progress(ctx, progressEvent(pod, r.Workload(ctx, pod), report))
	}

	occasion := ""
	if pod.DeletionTimestamp == nil || report.Cause == wire.CauseRestart {
		if occasion = report.Container; i >= 0 {
			occasion += fmt.Sprint("/", pod.Status.ContainerStatuses[i].RestartCount)
		}
	}
	stored := make(chan struct{})
	go r.conclude(context.WithoutCancel(ctx), pod, report, occasion, func() { close(stored) })
	select {
	case <-stored:
	case <-time.After(longestHold):
	}
	return nil
}

func (r *Recorder) progress(ctx context.Context, event *corev1.Event) error {
	err := r.Writer.Create(ctx, event.DeepCopy())
	if apierrors.IsAlreadyExists(err) {
		patch, _ := json.Marshal(struct {
			Metadata      metav1.ObjectMeta `json:"metadata"`
			Message       string            `json:"message"`
			LastTimestamp metav1.Time       `json:"lastTimestamp"`
		}{metav1.ObjectMeta{Annotations: event.Annotations}, event.Message, event.LastTimestamp})
		err = r.Writer.Patch(ctx, event, client.RawPatch(types.MergePatchType, patch))
	}
	if isNamespaceGoing(err) {
		return nil
	}
	return err
}

// conclude writes a verdict. It calls stored once the pod's own Event is dealt with.
func (r *Recorder) conclude(ctx context.Context, pod *corev1.Pod, report wire.Report, occasion string, stored func()) {
	w := r.Workload(ctx, pod)
	report.Reason = w.Reason
	events := verdictEvents(pod, w, report, occasion)
	err := r.create(ctx, events[0])
	if stored(); err != nil {
		return
	}
	count(report)
	r.Log.Info("drained", "pod", client.ObjectKeyFromObject(pod), "summary", report.Summary())
	for _, event := range events[1:] {
		_ = r.create(ctx, event)
	}
}

func (r *Recorder) create(ctx context.Context, event *corev1.Event) (err error) {
	_ = wait.PollUntilContextTimeout(ctx, writePause, writePatience, true, func(ctx context.Context) (bool, error) {
		err = r.Writer.Create(ctx, event)
		return err == nil || apierrors.IsAlreadyExists(err) || apierrors.IsInvalid(err) || isNamespaceGoing(err), nil
	})
	if client.IgnoreAlreadyExists(err) != nil && !isNamespaceGoing(err) {
		r.Log.Error(err, "could not write an Event", "object", event.InvolvedObject.Name, "message", event.Message)
	}
	return err
}

func isNamespaceGoing(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
