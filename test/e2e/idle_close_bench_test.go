//go:build long

package e2e

import (
	"testing"

	"github.com/drainstop/drainstop/internal/policy"
	"github.com/drainstop/drainstop/test/rig"
)

// BenchmarkIdleClose counts the requests that nginx resets by closing idle connections as
// it quits. One replica takes the whole load, so each rollout is one stop. Both ways wait
// 3 s and send SIGQUIT; they differ only in who picks the instant.
func BenchmarkIdleClose(b *testing.B) {
	const stops = 8
	for _, shape := range []struct {
		name  string
		flags []string
	}{
		{"steady", []string{"-pool", "50", "-rate", "1000"}},
		{"bursts", []string{"-pool", "50", "-rate", "1000", "-burst", "50"}},
		{"paced", []string{"-pool", "1", "-rate", "50"}},
	} {
		for _, w := range []way{byInject, control} {
			b.Run(shape.name+"/"+string(w), func(b *testing.B) {
				ns := rig.New(b)
				c := ns.Nginx("SIGQUIT")
				if w == control {
					c = rig.PreStop(c, "sleep", "3")
				}
				// Detach gets half the timeout.
				web := w.deploy(ns, oneContainer(1, c, policy.TimeoutKey, "6s"))
				load := ns.Load(web.URL("/"), append(shape.flags, "-most", "1")...)
				for range stops {
					web.Restart()
				}
				result := load.Stop()
				b.Log(result)
				hit := 0
				for _, life := range web.Ended() {
					for _, loss := range result.Losses {
						if loss.End.After(life.Deleted) && loss.End.Before(life.Gone) {
							hit++
							break
						}
					}
				}
				b.ReportMetric(float64(result.Lost), "lost")
				b.ReportMetric(float64(hit), "lossy-stops")
			})
		}
	}
}
