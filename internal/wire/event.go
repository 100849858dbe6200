package wire

// The controller keeps each drain's record in Events, which outlive the pod and which
// both replicas see. EventLabel on an Event says which sort it is, and
// ReportAnnotation holds the Report as JSON.
const (
	EventLabel       = "drainstop.dev/event"
	ReportAnnotation = "drainstop.dev/report"
	// WorkloadAnnotation names the pod's workload, as in "Deployment/web".
	WorkloadAnnotation = "drainstop.dev/workload"
	// PodLabel holds the pod's UID.
	PodLabel = "drainstop.dev/pod"
)

// The values of EventLabel.
const (
	// EventProgress is on a pod, one per container, and is rewritten at each report.
	// The Event's firstTimestamp is the first report.
	EventProgress = "progress"
	// EventVerdict is on a pod, once.
	EventVerdict = "verdict"
	// EventWorkload repeats the verdict on the pod's workload.
	EventWorkload = "workload"
)
