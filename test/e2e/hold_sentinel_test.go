//go:build long

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/test/rig"
)

// sentinelPatience is longer than the lab takes to notice a lost node, so the master's name
// has gone before the failover begins.
const sentinelPatience = 20 * time.Second

// sentinelSet is three pods with Redis and Sentinel, which know each other by name under the
// Service of the set's name. The master is on the spare node.
type sentinelSet struct {
	ns   *rig.Namespace
	name string
	pods []*corev1.Pod
}

func startSentinels(ns *rig.Namespace, name string, peers policy.Hold) sentinelSet {
	set := sentinelSet{ns: ns, name: name}
	heldService(ns, name, name, peers, true)
	master := set.host(0)
	for i := range 3 {
		self, follow := set.host(i), ""
		if i > 0 {
			follow = " --replicaof " + master + " 6379"
		}
		redis := redisContainer(ns, "redis", 6379, "exec redis-server --save '' --protected-mode no --repl-diskless-sync-delay 0 --replica-announce-ip "+self+follow)
		redis.Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 6379}}
		sentinel := redisContainer(ns, "sentinel", 26379, fmt.Sprintf(`until redis-cli -h %[1]s info | grep -q connected_slaves:2; do sleep 1; done
cat >sentinel.conf <<END
sentinel resolve-hostnames yes
sentinel announce-hostnames yes
sentinel announce-ip %[2]s
sentinel monitor main %[1]s 6379 2
sentinel down-after-milliseconds main %[3]d
sentinel failover-timeout main 10000
END
exec redis-server sentinel.conf --sentinel`, master, self, sentinelPatience.Milliseconds()))
		pod := namedPod(fmt.Sprint(name, "-", i), name, name, redis, sentinel)
		if i == 0 {
			rig.OnSpareNode(&pod.Spec)
		}
		ns.Create(pod)
		set.pods = append(set.pods, pod)
	}
	return set
}

func (s sentinelSet) host(i int) string {
	return fmt.Sprintf("%s-%d.%[1]s.%[3]s.svc.cluster.local", s.name, i, s.ns.Name)
}

func (s sentinelSet) cli(i int, args ...string) string {
	return rig.Kubectl(s.ns.T, append([]string{"-n", s.ns.Name, "exec", s.pods[i].Name, "-c", "redis", "--", "redis-cli"}, args...)...)
}

// switched returns when the later of the two surviving Sentinels switched master, or zero.
func (s sentinelSet) switched() time.Time {
	var times []time.Time
	for _, life := range s.ns.Lives(s.name) {
		if lines := life.Find("+switch-master"); len(lines) > 0 {
			times = append(times, lines[0].At)
		}
	}
	if len(times) < 2 {
		return time.Time{}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func TestHoldSentinelFailover(t *testing.T) {
	rig.NeedLab(t)
	rig.Controller(t)
	ns := rig.New(t)
	one, two := startSentinels(ns, "one", policy.HoldWithdrawn), startSentinels(ns, "two", policy.NoHold)
	held, unheld, clients := ns.WatchEndpoints("one"), ns.WatchEndpoints("two"), heldService(ns, "clients", "two", policy.HoldWithdrawn, true)
	for _, set := range []sentinelSet{one, two} {
		for _, pod := range set.pods {
			awaitLife(ns, pod, "to know its peers", func(l rig.Life) bool { return len(l.Find("+sentinel ")) >= 2 && len(l.Find("+slave ")) >= 2 })
		}
	}

	cut := time.Now()
	cutPower(ns)
	held.Await(one.pods[0], rig.Listed, rig.Listed)
	clients.Await(two.pods[0], rig.Listed, rig.Listed)
	if unheld.Now(rig.IPv4Slices, two.pods[0]) != rig.Published {
		t.Error("the Service with no hold must keep the dead address")
	}
	for deadline := cut.Add(4 * sentinelPatience); time.Now().Before(deadline) && (one.switched().IsZero() || two.switched().IsZero()); {
		time.Sleep(200 * time.Millisecond)
	}
	for arrangement, set := range map[string]sentinelSet{"one held Service": one, "peers in an unheld Service": two} {
		if set.switched().IsZero() {
			t.Errorf("%s: no failover", arrangement)
			continue
		}
		t.Logf("%s: failed over %s after the cut", arrangement, set.switched().Sub(cut))
		master := 1
		if strings.Contains(set.cli(1, "-p", "26379", "sentinel", "get-master-addr-by-name", "main"), set.host(2)) {
			master = 2
		}
		if answer := set.cli(master, "set", "after", "failover"); !strings.HasPrefix(answer, "OK") {
			t.Errorf("%s: the new master answered %q", arrangement, answer)
			continue
		}
		rig.Await(t, "the other replica to follow", func() bool { return strings.HasPrefix(set.cli(3-master, "get", "after"), "failover") })
	}
}
