// Package scale measures the controller's process against a real API server with
// simulated nodes. `make bench-scale` runs it, and docs/scale.md has the method.
package scale
