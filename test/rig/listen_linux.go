package rig

import (
	"net"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// ListenOn listens in the network namespace of one of the lab's nodes.
//
// The thread that enters it must leave again. It may be the main thread, which Go never ends,
// and cutting a node's power kills every process whose main thread is in its namespace.
func ListenOn(t testing.TB, node, address string) net.Listener {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := os.Open("/proc/thread-self/ns/net")
	Check(t, err)
	defer own.Close()
	nodes, err := os.Open("/run/netns/lab-" + node)
	Check(t, err)
	defer nodes.Close()
	Check(t, unix.Setns(int(nodes.Fd()), unix.CLONE_NEWNET))
	listener, err := net.Listen("tcp", address)
	Check(t, unix.Setns(int(own.Fd()), unix.CLONE_NEWNET))
	Check(t, err)
	return listener
}
