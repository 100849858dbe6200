package router

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/drainstop/drainstop/internal/policy"
)

const (
	// ManagerCommand is the hidden command that runs Manager.
	ManagerCommand = "router-manager"

	// configKey is the pod annotation with HAProxy's configuration. Being in the
	// template, a change to it rolls the pods, and no pod restarts into another's.
	configKey = "router.drainstop.dev/haproxy.cfg"
	configDir = "/etc/router"
	// user runs both containers, which is what lets the socket have mode 600.
	user = 65532
	// softStop is left after the timeout for HAProxy's own graceful stop.
	softStop = 10 * time.Second
)

// pod has HAProxy and its manager in containers of their own, so that a manager that
// fails takes no connection with it.
func (s *Spec) pod() corev1.PodTemplateSpec {
	labels := s.labels()
	labels[policy.EnabledLabel] = "false" // the manager drains this pod
	security := &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	if !s.AssignedUser {
		security.RunAsUser, security.RunAsGroup = new(int64(user)), new(int64(user))
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{configKey: s.Config()}},
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{s.haproxyContainer(), s.managerContainer()},
			ServiceAccountName:            s.name(),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			SecurityContext:               security,
			TerminationGracePeriodSeconds: new(int64(math.Ceil((s.Timeout + softStop).Seconds()))),
			NodeSelector:                  map[string]string{corev1.LabelOSStable: "linux"},
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: s.selector()},
			},
			Volumes: volumes(),
		},
	}
}

func (s *Spec) haproxyContainer() corev1.Container {
	c := container("haproxy", s.HAProxyImage, "100m", "128Mi")
	c.Command = []string{"haproxy", "-W", "-db", "-f", configDir + "/haproxy.cfg"}
	c.Env = []corev1.EnvVar{{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: field("status.podIP")}}}
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "config", MountPath: configDir, ReadOnly: true})
	for _, p := range s.ports {
		c.Ports = append(c.Ports, corev1.ContainerPort{Name: p.containerName(), ContainerPort: p.Listen})
	}
	c.Ports = append(c.Ports, corev1.ContainerPort{Name: "metrics", ContainerPort: MetricsPort})
	// Failing readiness makes some balancers cut connections, so a busy router gets time.
	c.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 3, FailureThreshold: 5, ProbeHandler: corev1.ProbeHandler{
		HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromInt32(MetricsPort)},
	}}
	// The manager gets its SIGTERM at once, and answers this when it has drained the pod.
	c.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{
		HTTPGet: &corev1.HTTPGetAction{Path: drainedPath, Port: intstr.FromInt32(StatusPort)},
	}}
	return c
}

func (s *Spec) managerContainer() corev1.Container {
	c := container("manager", s.Image, "10m", "32Mi")
	c.Args = []string{
		ManagerCommand, "--namespace=$(POD_NAMESPACE)", "--pod-uid=$(POD_UID)", "--service=" + s.service.Name, "--family=" + string(s.family()),
		"--min-wait=" + s.minWait().String(), "--timeout=" + s.Timeout.String(),
	}
	for _, b := range s.Backends() {
		c.Args = append(c.Args, "--backend="+b.String())
	}
	c.Env = []corev1.EnvVar{
		{Name: "POD_NAMESPACE", ValueFrom: &corev1.EnvVarSource{FieldRef: field("metadata.namespace")}},
		{Name: "POD_UID", ValueFrom: &corev1.EnvVarSource{FieldRef: field("metadata.uid")}},
	}
	c.Ports = []corev1.ContainerPort{{Name: "status", ContainerPort: StatusPort}}
	// HAProxy faces the clients, and has no use for the token.
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "token", MountPath: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true})
	return c
}

// container sets no limits: a router that is killed for its memory cuts every connection.
func container(name, image, cpu, memory string) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
		Resources:    corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}},
		VolumeMounts: []corev1.VolumeMount{{Name: "socket", MountPath: socketDir}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

func volumes() []corev1.Volume {
	return []corev1.Volume{
		{Name: "socket", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		{Name: "config", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
			Items: []corev1.DownwardAPIVolumeFile{{Path: "haproxy.cfg", FieldRef: field("metadata.annotations['" + configKey + "']")}},
		}}},
		{Name: "token", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}},
			{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}}},
		}}}},
	}
}

func field(path string) *corev1.ObjectFieldSelector {
	return &corev1.ObjectFieldSelector{FieldPath: path}
}
