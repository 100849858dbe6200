//go:build long

package e2e

import (
	"testing"
	"time"

	"github.com/drainstop/drainstop/test/rig"
)

func TestHoldServingBehindCuttingBalancer(t *testing.T) {
	t.Parallel()
	rig.Compare(t, cutsOnUnserving(2, 4*time.Second).roll)
}
