//go:build long

package e2e

import (
	"testing"
	"time"

	"github.com/drainstop/drainstop/test/rig"
)

func TestExampleWorkerLongJobs(t *testing.T) {
	t.Parallel()
	rig.CompareTogether(t, scaleWorkers(45*time.Second))
}

// It isn't parallel, and neither are its halves, because the load takes most of a core.
func TestExampleHTTP(t *testing.T) {
	scenario := rollExample("http", "load -url http://ADDRESS/ -pool 200 -most 1 -rate 2000", clearedInRollout)
	t.Run("drainstop", func(t *testing.T) { rig.LosesNothing(t, scenario(t, true)) })
	t.Run("control", func(t *testing.T) { rig.Loses(t, scenario(t, false)) })
}

// The one request leaves a connection in the client's pool, which the all-clear can't speak for.
func TestExampleHTTPWithASpareConnection(t *testing.T) {
	t.Parallel()
	const presumed = "verdict=presumed cause=idle reason=rollout"
	rig.LosesNothing(t, rollExample("http", "load -url http://ADDRESS/ -pooled -count 1", presumed, "replicas: 2", "replicas: 1")(t, true))
}

func TestExampleNode(t *testing.T) {
	t.Parallel()
	rig.Compare(t, rollExample("node", "load -url http://ADDRESS/ -pool 30 -most 1 -rate 300", "verdict=clean"))
}

// Even with no order given, php-fpm is kept for as long as nginx has requests.
func TestExamplePHPWithoutStopLast(t *testing.T) {
	t.Parallel()
	rig.LosesNothing(t, rollExample("php", slowPHP, "verdict=clean", "stop-last: php-fpm", `stop-last: ""`)(t, true))
}

func TestExampleGRPC(t *testing.T) {
	t.Parallel()
	rig.Compare(t, rollExample("grpc", "grpc-calls -url http://ADDRESS/example.Sleeper/Sleep", clearedInRollout))
}

func TestExamplePHP(t *testing.T) {
	t.Parallel()
	rig.CompareTogether(t, rollExample("php", slowPHP, "verdict=clean", "replicas: 2", "replicas: 1"))
}
