package record

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const (
	// Workers bounds what a wave of drains asks of the API server at once.
	Workers = 32
	// A task is tried for long enough to see the API server through a restart.
	patience, firstPause = 2 * time.Minute, 100 * time.Millisecond
	longestAttempt       = 10 * time.Second
	// LongestPause is the most that a task waits to be tried again.
	LongestPause = 5 * time.Second
	// lastWrites is how long a replica that is stopping goes on with what is due.
	lastWrites = 3 * time.Second
)

// Task writes an Event. It is called again, for a while, as long as it fails.
type Task func(context.Context) error

// Backlog runs tasks in their order, a few at a time, and never two for one Event at once.
type Backlog struct {
	log   logr.Logger
	queue workqueue.TypedRateLimitingInterface[types.NamespacedName]

	mu sync.Mutex
	// pending has each Event's task, from when it is added until it is done.
	pending map[types.NamespacedName]*pending
}

type pending struct {
	task  Task
	until time.Time
	// tried is closed, by markTried, after the first attempt.
	tried     chan struct{}
	markTried func()
}

func newBacklog(log logr.Logger) *Backlog {
	pauses := workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](firstPause, LongestPause)
	return &Backlog{log: log, queue: workqueue.NewTypedRateLimitingQueue(pauses), pending: map[types.NamespacedName]*pending{}}
}

// Add runs a task after a delay, unless the Event has one already. The channel is closed
// after the first attempt. It is nil when the task has to wait behind others.
func (b *Backlog) Add(event types.NamespacedName, delay time.Duration, task Task) (tried <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending[event] != nil {
		return nil
	}
	return b.put(event, delay, task)
}

// Replace is like Add, but takes the place of the Event's task, if it has one.
func (b *Backlog) Replace(event types.NamespacedName, task Task) (tried <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.put(event, 0, task)
}

// Drop forgets an Event's task. An attempt that has begun goes on.
func (b *Backlog) Drop(event types.NamespacedName) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.pending, event)
}

func (b *Backlog) put(event types.NamespacedName, delay time.Duration, task Task) <-chan struct{} {
	p := &pending{task: task, until: time.Now().Add(patience), tried: make(chan struct{})}
	p.markTried = sync.OnceFunc(func() { close(p.tried) })
	b.pending[event] = p
	crowded := b.queue.Len() >= Workers
	b.queue.AddAfter(event, delay)
	if crowded {
		return nil
	}
	return p.tried
}

// Start runs tasks until ctx ends.
func (b *Backlog) Start(ctx context.Context) error {
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var workers sync.WaitGroup
	for range Workers {
		workers.Go(func() {
			for event, closed := b.queue.Get(); !closed; event, closed = b.queue.Get() {
				b.attempt(working, event)
				b.queue.Done(event)
			}
		})
	}
	<-ctx.Done()
	b.queue.ShutDown()
	defer time.AfterFunc(lastWrites, stop).Stop()
	workers.Wait()
	return nil
}

func (b *Backlog) attempt(ctx context.Context, event types.NamespacedName) {
	b.mu.Lock()
	p := b.pending[event]
	b.mu.Unlock()
	if p == nil {
		b.queue.Forget(event)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longestAttempt)
	defer cancel()
	err := p.task(ctx)
	defer p.markTried()

	// A namespace that is going takes no new Events, and would delete them anyway.
	failed := err != nil && !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	if failed && !apierrors.IsInvalid(err) && time.Now().Before(p.until) {
		b.queue.AddRateLimited(event)
		return
	}
	if failed {
		b.log.Error(err, "could not write an Event", "event", event)
	}
	b.queue.Forget(event)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending[event] == p {
		delete(b.pending, event)
	}
}
