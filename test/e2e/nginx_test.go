package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/test/rig"
)

func TestNginxControl(t *testing.T) {
	t.Parallel()
	ns := rig.New(t)
	web := ns.Deploy(rig.App{Name: "web", Replicas: 3, StatefulSet: true, Containers: []corev1.Container{ns.Nginx("")}})
	load := ns.Load(web.URL("/?seconds=3"))
	time.Sleep(time.Second)
	t.Log(web.Restart())
	rig.Loses(t, load.Stop())
}
