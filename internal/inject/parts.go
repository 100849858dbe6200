package inject

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/kube"
	"github.com/drainstop/drainstop/internal/wire"
)

// InstallerName is the init container that copies the agent into the pod.
const InstallerName = "drainstop-install"

const (
	agentVolume = "drainstop"
	tokenVolume = "drainstop-token"
	// imageUser is the USER of drainstop's image.
	imageUser = 65532
)

// IsInstaller reports whether injection added the container.
func IsInstaller(c corev1.Container) bool { return c.Name == InstallerName }

// IsOurVolume reports whether injection added the volume.
func IsOurVolume(v corev1.Volume) bool { return v.Name == agentVolume || v.Name == tokenVolume }

// IsOurMount reports whether injection added the mount.
func IsOurMount(m corev1.VolumeMount) bool {
	return m.Name == agentVolume || m.Name == tokenVolume
}

func installer(pod *corev1.PodSpec, image string) corev1.Container {
	c := corev1.Container{
		Name:            InstallerName,
		Image:           image,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Command:         []string{"/drainstop-agent", "install", wire.AgentDir},
		VolumeMounts:    []corev1.VolumeMount{{Name: agentVolume, MountPath: wire.AgentDir}},
		Resources:       borrowResources(pod),
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	// The user is otherwise left open, for platforms that assign one.
	if s := pod.SecurityContext; s != nil && s.RunAsUser != nil && *s.RunAsUser == 0 {
		c.SecurityContext.RunAsUser = new(int64(imageUser))
	}
	return c
}

// borrowResources copies the CPU and memory of the container with the most memory.
// A pod is charged the larger of an init container's resources and the sum of its
// containers', so this costs nothing, keeps the QoS class, and passes any quota or
// LimitRange that the container passes.
func borrowResources(pod *corev1.PodSpec) corev1.ResourceRequirements {
	largest := slices.MaxFunc(pod.Containers, func(a, b corev1.Container) int {
		return a.Resources.Limits.Memory().Cmp(*b.Resources.Limits.Memory())
	})
	keep := func(all corev1.ResourceList) corev1.ResourceList {
		var kept corev1.ResourceList
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if quantity, set := all[name]; set {
				if kept == nil {
					kept = corev1.ResourceList{}
				}
				kept[name] = quantity.DeepCopy()
			}
		}
		return kept
	}
	return corev1.ResourceRequirements{Requests: keep(largest.Resources.Requests), Limits: keep(largest.Resources.Limits)}
}

// mounts are read-only, so that one container can't replace the program that another runs.
func mounts(opts Options) []corev1.VolumeMount {
	all := []corev1.VolumeMount{{Name: agentVolume, MountPath: wire.AgentDir, ReadOnly: true}}
	if opts.Controller != nil {
		all = append(all, corev1.VolumeMount{Name: tokenVolume, MountPath: wire.TokenDir, ReadOnly: true})
	}
	return all
}

func volumes(opts Options, grace int64) []corev1.Volume {
	all := []corev1.Volume{{Name: agentVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	if opts.Controller == nil {
		return all
	}
	// The kubelet renews a token when a fifth of its life is left, but not for a pod
	// that is terminating, so that fifth must cover the grace period.
	const longestLife = 1 << 31
	token := &corev1.ServiceAccountTokenProjection{Audience: wire.Audience, Path: "token", ExpirationSeconds: new(min(max(3600, 6*grace), longestLife))}
	return append(all, corev1.Volume{Name: tokenVolume, VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{ServiceAccountToken: token}}},
	}})
}

func agentHook(config wire.Config) *corev1.LifecycleHandler {
	encoded, _ := json.Marshal(config) // Config holds nothing that can fail to encode
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{wire.AgentPath, "drain", string(encoded)}}}
}

// AgentConfig returns what the container's agent was told, or nil if it has none.
func AgentConfig(c *corev1.Container) *wire.Config {
	config := new(wire.Config)
	if hook := kube.PreStop(c); !isAgentHook(hook) || json.Unmarshal([]byte(hook.Exec.Command[len(hook.Exec.Command)-1]), config) != nil {
		return nil
	}
	return config
}

func isAgentHook(hook *corev1.LifecycleHandler) bool {
	return hook != nil && hook.Exec != nil && len(hook.Exec.Command) > 0 && hook.Exec.Command[0] == wire.AgentPath
}
