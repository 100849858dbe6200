package tally

import "time"

// Answer is what a name resolved to from At onwards.
type Answer struct {
	At  time.Time
	IPs []string
}
