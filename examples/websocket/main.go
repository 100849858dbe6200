// Command websocket echoes messages. Once notified, it closes each connection
// with 1001 (going away), spread over time so that the clients don't return all at once.
package main

import (
	"context"
	"log"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/drainstop/drainstop/drainapp"
)

const (
	spread = 5 * time.Second
	// goodbye asks the client to stop sending, and the client says it back. A close frame
	// alone would discard the messages that cross it on the wire.
	goodbye = "goodbye"
	// patience is how long a client has to say it.
	patience = 5 * time.Second
)

func main() {
	drain, err := drainapp.Listen("127.0.0.1:8099")
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /ws", func(w http.ResponseWriter, r *http.Request) {
		defer drain.Hold()()
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			echo(r.Context(), conn, drain)
		}
	})
	server := &http.Server{Addr: ":8080", Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	drain.Watch(server)
	log.Fatal(server.ListenAndServe())
}

func echo(ctx context.Context, conn *websocket.Conn, drain *drainapp.Drain) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	goAway := func() { _ = conn.Close(websocket.StatusGoingAway, "the server is stopping") }
	defer goAway()

	go func() {
		if drain.AwaitTurn(ctx, spread) == nil {
			time.AfterFunc(patience, goAway)
			_ = conn.Write(ctx, websocket.MessageText, []byte(goodbye))
		}
	}()
	for {
		kind, message, err := conn.Read(ctx)
		if err != nil || string(message) == goodbye || conn.Write(ctx, kind, message) != nil {
			return
		}
	}
}
