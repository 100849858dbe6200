//go:build linux

// Command drainstop-agent is the preStop hook that drainstop injects.
package main

import (
	"os"

	"github.com/drainstop/drainstop/internal/agent"
)

func main() { os.Exit(agent.Main(os.Args[1:], os.Stderr)) }
