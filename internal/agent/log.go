//go:build linux

package agent

import (
	"fmt"
	"strings"
	"syscall"
	"unicode"
)

// logger writes to the container's log. It drops a line rather than wait for a full pipe.
type logger struct{ fd int }

// longestLine is PIPE_BUF, up to which a write can't be mixed with the app's.
const longestLine = 4096

func (l logger) printf(format string, args ...any) {
	line := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, "drainstop: "+fmt.Sprintf(format, args...))
	_, _ = syscall.Write(l.fd, []byte(clip(line, longestLine-1)+"\n"))
}

func clip(text string, size int) string {
	return strings.ToValidUTF8(text[:min(len(text), size)], "")
}
