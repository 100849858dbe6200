package rig

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/drainstop/drainstop/internal/wire"
)

// Records returns the controller's Events of one sort, such as wire.EventVerdict, for a pod.
func (ns *Namespace) Records(pod *corev1.Pod, sort string) []corev1.Event {
	ns.T.Helper()
	var events corev1.EventList
	Check(ns.T, ns.Client.List(ns.T.Context(), &events, client.InNamespace(ns.Name),
		client.MatchingLabels{wire.EventLabel: sort, wire.PodLabel: string(pod.UID)}))
	return events.Items
}

// Verdict waits for the controller's verdict on a pod.
func (ns *Namespace) Verdict(pod *corev1.Pod) wire.Report {
	ns.T.Helper()
	var events []corev1.Event
	Await(ns.T, "the verdict on "+pod.Name, func() bool {
		events = ns.Records(pod, wire.EventVerdict)
		return len(events) > 0
	})
	var report wire.Report
	Check(ns.T, json.Unmarshal([]byte(events[0].Annotations[wire.ReportAnnotation]), &report))
	return report
}
