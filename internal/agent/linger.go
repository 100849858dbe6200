//go:build linux

package agent

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

const lingerCommand = "linger"

// afterHook is what remains to be done once the hook has returned.
type afterHook struct {
	// Forward passes SIGTERM to the children of a shell that swallows it. Done within the
	// hook, it would end PID 1 and the hook with it.
	Forward bool
	// Beacon is set to keep answering on the container's socket. The socket then closes
	// when the container exits, which is how a stop-last container knows.
	Beacon *status
}

func startLinger(after afterHook, listener *net.UnixListener) error {
	// The pipe's closing tells the lingering process that the hook has exited. Its writing
	// end stays a bare descriptor, which the garbage collector can't close sooner.
	var pipe [2]int
	if err := syscall.Pipe2(pipe[:], syscall.O_CLOEXEC); err != nil {
		return err
	}
	reader := os.NewFile(uintptr(pipe[0]), "hook")
	encoded, _ := json.Marshal(after) // it holds nothing that can fail to encode
	cmd := exec.Command(wire.AgentPath, lingerCommand, string(encoded))
	cmd.Stdin, cmd.SysProcAttr = reader, &syscall.SysProcAttr{Setsid: true}
	if after.Beacon != nil && listener != nil {
		file, err := listener.File()
		if err != nil {
			return err
		}
		cmd.ExtraFiles = []*os.File{file}
	}
	return cmd.Start()
}

func linger(encoded string) error {
	var after afterHook
	if err := json.Unmarshal([]byte(encoded), &after); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	if after.Forward {
		time.Sleep(100 * time.Millisecond) // for the runtime to collect the hook's exit code
		if root, err := containerRoot(); err == nil {
			_ = send(syscall.SIGTERM, root.Stranded()...) // there is no one left to tell
		}
	}
	if after.Beacon == nil {
		return nil
	}
	const firstExtraFile = 3
	listener, err := net.FileListener(os.NewFile(firstExtraFile, "beacon"))
	if err != nil {
		return err
	}
	beacon(listener, *after.Beacon)
	return nil
}

// beacon repeats the hook's last word to whoever calls.
func beacon(listener net.Listener, last status) { newSiblings(last, func() {}).serve(listener) }
