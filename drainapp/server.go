package drainapp

import (
	"net"
	"net/http"
	"time"
)

// idlePatience is how long an idle connection is waited for after its last use. Its client
// can be told to leave only in the answer to another request, and one that has been quiet
// for this long is unlikely to write in the very instant that the server closes.
const idlePatience = 3 * time.Second

// spareAfter is the wait before a request that shows its connection to have come from a pool.
const spareAfter = time.Second

// Watch makes server ask its clients to leave once the app is notified, and withholds the
// all-clear until they have. HTTP/1 answers get "Connection: close", and HTTP/2
// connections get GOAWAY. Unlike [http.Server.SetKeepAlivesEnabled] and
// [http.Server.Shutdown], it never closes a connection that a client may be writing to.
//
// Call it after setting the server's Handler and ConnState, and before it serves. A
// hijacked connection, such as a WebSocket, is no longer watched and needs a [Drain.Hold].
func (d *Drain) Watch(server *http.Server) {
	handler, connState := server.Handler, server.ConnState
	if handler == nil {
		handler = http.DefaultServeMux
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// An upgrade's answer needs the header for itself.
		if _, notified := d.Notice(); notified && r.Header.Get("Upgrade") == "" {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		d.track(conn, state)
		if connState != nil {
			connState(conn, state)
		}
	}
}

func (d *Drain) track(conn net.Conn, state http.ConnState) {
	_, notified := d.Notice()
	d.mu.Lock()
	defer d.mu.Unlock()
	switch state {
	case http.StateActive:
		if since := d.idleSince[conn]; !since.IsZero() && time.Since(since) >= spareAfter {
			d.pooledAt = time.Now()
		}
		d.idleSince[conn] = time.Time{}
	case http.StateNew, http.StateIdle:
		if state == http.StateIdle && !notified {
			d.pooledAt = time.Now()
		}
		d.idleSince[conn] = time.Now()
	default:
		delete(d.idleSince, conn)
	}
}

// clients counts the connections that are in use or were so lately. A client that is told to
// leave one goes on to its pool's spares, so all count while any pool is in use. d.mu must be held.
func (d *Drain) clients() (n int) {
	if time.Since(d.pooledAt) < idlePatience {
		return len(d.idleSince)
	}
	for _, since := range d.idleSince {
		if since.IsZero() || time.Since(since) < idlePatience {
			n++
		}
	}
	return n
}
