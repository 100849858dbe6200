package controller

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/drainstop/drainstop/internal/certs"
)

// setupDrains adds injection, the agents' API and verdicts to the manager.
func setupDrains(mgr manager.Manager, opts Options, certificates *certs.Source) error {
	return nil
}
