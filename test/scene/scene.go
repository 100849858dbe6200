// Package scene stages the termination of one pod on the lab, and sets its verdict beside
// what its clients lost.
//
// Each pod has clients and a ClusterIP of its own, so every loss belongs to one termination.
// No Service is deleted before its namespace, so no address is used twice, and a conntrack
// entry that leads to a dead pod can't spoil a later scene.
package scene

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/drainstop/drainstop/internal/kube"
	"github.com/drainstop/drainstop/internal/record"
	"github.com/drainstop/drainstop/internal/wire"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

// Scene is a pod, its traffic, and what happens when it is deleted.
type Scene struct {
	App     App
	Clients Clients
	Shape   Shape
	Fault   Fault
	// Timeout is drainstop.dev/timeout, Grace the pod's own grace period, and DeleteGrace the
	// delete's. Zero leaves each at its default.
	Timeout, Grace, DeleteGrace time.Duration
	// Annotations are pairs of key and value.
	Annotations []string
	// Sidecar adds a container that has no traffic.
	Sidecar bool
	// Hook is the length of a job that the app's own preStop hook does.
	Hook time.Duration
}

// Outcome is what the controller said of a scene, and what its clients counted.
type Outcome struct {
	Report wire.Report
	// Event is the verdict's Event on the pod.
	Event corev1.Event
	Count tally.Result
	Life  rig.Life
}

func (o Outcome) String() string {
	text := fmt.Sprintf("%s; deleted at %s; %s: %s", o.Count, o.Life.Deleted.Format("15:04:05.000"), o.Event.Type, o.Event.Message)
	for _, c := range o.Life.Pod.Status.ContainerStatuses {
		if c.RestartCount > 0 {
			text += fmt.Sprintf("; restarts of %s: %d", c.Name, c.RestartCount)
		}
		if c.State.Terminated == nil {
			continue
		}
		if r := wire.ParseMessage(c.State.Terminated.Message); r != nil && r.Evidence.Aftermath != nil {
			text += fmt.Sprintf("; last look in %s: %+v", c.Name, *r.Evidence.Aftermath)
		}
	}
	return text
}

// Stage is a namespace in which any number of scenes can play at once.
type Stage struct {
	*rig.Namespace
	scenes atomic.Int64
	// standbys has a pod for each protocol that never stops, and takes the traffic over.
	standbys map[wire.Protocol]func() *corev1.Pod
}

// NewStage installs the controller if need be. The clients dial pods, so it needs the lab.
func NewStage(t testing.TB) *Stage {
	t.Helper()
	rig.NeedLab(t)
	rig.Controller(t)
	st := &Stage{Namespace: rig.New(t), standbys: map[wire.Protocol]func() *corev1.Pod{}}
	for _, app := range []App{Go, GRPC, Redis} {
		name := "standby-" + string(app.Protocol)
		st.standbys[app.Protocol] = sync.OnceValue(func() *corev1.Pod {
			st.Create(&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: rig.Pairs("app", name)},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{app.container(st.Namespace)}},
			})
			return st.await(name, "to be ready", ready).Pod
		})
	}
	return st
}

func ready(l rig.Life) bool { return kube.PodReady(l.Pod) }

// await waits until done is true of the first pod that had the label app=name.
func (st *Stage) await(name, what string, done func(rig.Life) bool) rig.Life {
	st.T.Helper()
	rig.Await(st.T, name+" "+what, func() bool {
		lives := st.Lives(name)
		return len(lives) > 0 && done(lives[0])
	})
	return st.Lives(name)[0]
}

// Play starts the pod and its clients, deletes the pod, and waits for the verdict.
func (st *Stage) Play(s Scene) Outcome {
	st.T.Helper()
	name := fmt.Sprint("scene-", st.scenes.Add(1))
	workload, pod, address := st.start(s, name)

	sending, stopSending := context.WithCancel(st.T.Context())
	defer stopSending()
	var clients load
	clients.call, clients.hangUp = s.Clients.caller(s.App.Protocol, address)
	clients.sendAt(sending, s.Clients.Rate)
	if s.Clients.Rate > 0 {
		time.Sleep(time.Second) // for pools to fill
	}
	for range s.Clients.Burst {
		clients.send()
	}
	time.Sleep(200 * time.Millisecond) // for the burst to connect while this is the only pod
	if address != "" && s.Shape != DaemonSet && s.Shape != StatefulSet {
		st.addStandby(s.App.Protocol, name)
	}

	var options client.DeleteOptions
	if s.DeleteGrace > 0 {
		options.GracePeriodSeconds = new(int64(s.DeleteGrace / time.Second))
	}
	// A fault can crash the app. Any sooner, and what that cut would be no part of the termination.
	if s.Fault.before != nil {
		s.Fault.before(st.Namespace, pod)
	}
	rig.Check(st.T, st.Client.Delete(st.T.Context(), pod.DeepCopy(), &options))
	if s.Clients.Lag > 0 {
		defer time.AfterFunc(s.Clients.Lag, stopSending).Stop()
	}
	if s.Fault.during != nil {
		st.await(name, "to begin its drain", func(l rig.Life) bool { return len(l.Find("drainstop: ")) > 0 })
		time.Sleep(2 * time.Second)
		s.Fault.during(st.Namespace, pod)
	}
	st.await(name, "to go", func(l rig.Life) bool { return !l.Gone.IsZero() })
	stopSending()

	o := Outcome{Report: st.Verdict(pod), Count: st.count(&clients, name), Life: st.Lives(name)[0]}
	events := st.Records(pod, record.Verdict)
	if o.Event = events[0]; len(events) > 1 {
		st.T.Errorf("pod %s has %d verdicts", pod.Name, len(events))
	}
	rig.Check(st.T, client.IgnoreNotFound(st.Client.Delete(st.T.Context(), workload)))
	return o
}

// start returns once the pod is ready, and answers at the address that its clients use.
func (st *Stage) start(s Scene, name string) (workload client.Object, pod *corev1.Pod, address string) {
	st.T.Helper()
	port, upstream := fmt.Sprint(ports[s.App.Protocol].ContainerPort), ""
	if standby := st.standbys[s.App.Protocol]; standby != nil {
		upstream = net.JoinHostPort(standby().Status.PodIP, port)
	}
	services := s.services(name)
	workload = s.workload(name, s.template(st.Namespace, name, upstream))
	st.Create(append(services, workload)...)
	pod = st.await(name, "to be ready", ready).Pod
	if len(services) == 0 {
		st.await(name, "to start its job", func(l rig.Life) bool { return len(l.Find(jobStarted)) > 0 })
		return workload, pod, ""
	}
	address = net.JoinHostPort(services[0].(*corev1.Service).Spec.ClusterIP, port)
	rig.Await(st.T, "a route to "+name, func() bool {
		conn, err := tally.DialEarly(st.T.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
	if s.Clients.Lag > 0 {
		address = net.JoinHostPort(pod.Status.PodIP, port)
	}
	return workload, pod, address
}

// addStandby does what a rollout does before it deletes a pod: it has another one turn ready.
func (st *Stage) addStandby(protocol wire.Protocol, service string) {
	st.T.Helper()
	standby := st.standbys[protocol]().DeepCopy()
	st.Patch(standby, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, service, selector(service)[service]))
	rig.Await(st.T, "the standby to join "+service, func() bool {
		var list discoveryv1.EndpointSliceList
		rig.Check(st.T, st.Client.List(st.T.Context(), &list, client.InNamespace(st.Name), client.MatchingLabels{discoveryv1.LabelServiceName: service}))
		return slices.ContainsFunc(list.Items, func(s discoveryv1.EndpointSlice) bool { return len(s.Endpoints) > 1 })
	})
}

// count adds the job that the pod logged, if any, to its clients' requests.
func (st *Stage) count(clients *load, name string) tally.Result {
	if life := st.Lives(name)[0]; len(life.Find(jobStarted)) > 0 {
		var err error
		if len(life.Find(jobFinished)) == 0 {
			err = errors.New("job abandoned")
		}
		clients.counter.Add(life.Deleted, err)
	}
	return clients.result()
}
