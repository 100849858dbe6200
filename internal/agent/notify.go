//go:build linux

package agent

import (
	"context"
	"os"
	"time"

	"github.com/drainstop/drainstop/internal/drain"
	"github.com/drainstop/drainstop/internal/wire"
)

const (
	// notifyAttempts, with pauses that double from retryPause, span about 4 s. Later ones
	// are notifyPause apart, and don't hold the pod.
	notifyAttempts = 5
	notifyPause    = 2 * time.Second
	// clearPause keeps a release well within a second of the all-clear.
	clearPause = 200 * time.Millisecond
	// clearTimeout bounds the first check. It doubles whenever it runs out, so a check
	// that is merely slow, such as one that starts a JVM, gets its time.
	clearTimeout = 5 * time.Second
)

// notify tells the app, and then polls for its all-clear.
func (a *app) notify(ctx context.Context, n notice) {
	if a.config.Notify != nil {
		delivered := a.tryNotify(ctx, n, 0)
		for attempt := 1; !delivered && attempt < notifyAttempts; attempt++ {
			delivered = a.tryNotify(ctx, n, retryPause<<(attempt-1))
		}
		if ctx.Err() != nil {
			return
		}
		a.update(func(s *drain.App) { s.Notified = true })
		// An app that was never told may never give its all-clear, or turn its clients away.
		go func() {
			for !delivered && ctx.Err() == nil && !a.observe().AllClear {
				delivered = a.tryNotify(ctx, n, notifyPause)
			}
		}()
	}
	if a.config.AllClear != nil {
		a.awaitAllClear(ctx, n)
	}
}

// tryNotify makes one attempt, after a pause. An attempt may take until the deadline,
// since an app may answer only when it is done.
func (a *app) tryNotify(ctx context.Context, n notice, pause time.Duration) (delivered bool) {
	if sleep(ctx, pause); ctx.Err() != nil {
		return false
	}
	failure := ""
	switch err := deliver(ctx, a.config.Notify, n); {
	case err == nil:
		a.log.printf("finish: notified the app (reason %s)", n.Reason)
	case ctx.Err() != nil:
		return false
	default:
		failure = describe("notify", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if failure != "" && failure != a.undelivered {
		a.log.printf("finish: will try again after a failure of %s", failure)
	}
	a.undelivered = failure
	return failure == ""
}

func (a *app) awaitAllClear(ctx context.Context, n notice) {
	for timeout := clearTimeout; ctx.Err() == nil; sleep(ctx, clearPause) {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := check(attempt, a.config.AllClear, n)
		if attempt.Err() != nil {
			timeout *= 2
		}
		cancel()
		if a.mu.Lock(); err == nil || ctx.Err() == nil {
			a.unclear = err
		}
		a.mu.Unlock()
		if err == nil {
			a.log.printf("finish: the app gave its all-clear")
			a.update(func(s *drain.App) { s.AllClear = true })
			return
		}
	}
}

// explainUnclear logs why the all-clear is still missing, if it is.
func (a *app) explainUnclear() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.unclear != nil {
		a.log.printf("finish: the last check for the all-clear: %v", a.unclear)
	}
}

// removeFiles takes away a notification, and the answer to it, which would mislead the
// container's next run in the same pod.
func (a *app) removeFiles() {
	for _, action := range []*wire.Action{a.config.Notify, a.config.AllClear} {
		if action != nil && action.File != "" && a.config.Notify != nil {
			_ = os.Remove(action.File)
		}
	}
}
