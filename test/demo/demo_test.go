// Package demo is `make demo`: one rollout of real nginx under load, three ways at once.
package demo

import (
	"fmt"
	"os"
	"testing"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/test/rig"
	"github.com/drainstop/drainstop/test/tally"
)

type column struct {
	name   string
	labels []string
	hook   []string

	result  tally.Result
	rollout time.Duration
}

func TestDemo(t *testing.T) {
	rig.Connect(t)
	fmt.Fprintln(os.Stderr, "Installing drainstop")
	rig.Controller(t)
	fmt.Fprintln(os.Stderr, "Rolling three nginx pods under 100 POSTs a second that take 3 s each, with no retries")
	plain, drained, slept := &column{name: "no hook"}, &column{name: "drainstop", labels: []string{policy.EnabledLabel, "true"}}, &column{name: "sleep 15", hook: []string{"sleep", "15"}}
	t.Run("rollouts", func(t *testing.T) {
		for _, c := range []*column{plain, drained, slept} {
			t.Run(c.name, c.roll)
		}
	})

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', tabwriter.AlignRight)
	row := func(title string, cell func(*column) string) {
		fmt.Fprintf(table, "%-13s\t%s\t%s\t%s\t\n", title, cell(plain), cell(drained), cell(slept))
	}
	fmt.Println()
	row("", func(c *column) string { return c.name })
	row("requests sent", func(c *column) string { return fmt.Sprint(c.result.Sent) })
	row("requests lost", func(c *column) string { return fmt.Sprint(c.result.Lost) })
	row("rollout", func(c *column) string { return fmt.Sprintf("%.1f s", c.rollout.Seconds()) })
	rig.Check(t, table.Flush())
	fmt.Println()
	rig.Loses(t, plain.result)
	rig.LosesNothing(t, drained.result)
}

func (c *column) roll(t *testing.T) {
	t.Parallel()
	ns := rig.New(t, c.labels...)
	nginx := ns.Nginx("")
	if c.hook != nil {
		nginx = rig.PreStop(nginx, c.hook...)
	}
	web := ns.Deploy(rig.App{Name: "web", Replicas: 3, StatefulSet: true, Containers: []corev1.Container{nginx}})
	load := ns.Load(web.URL("/?seconds=3"))
	time.Sleep(3 * time.Second)
	c.rollout = web.Restart()
	c.result = load.Stop()
	for _, line := range web.Ended()[0].Find("drainstop:") {
		fmt.Fprintln(os.Stderr, " ", line.At.Format("15:04:05.000"), line.Text)
	}
}
