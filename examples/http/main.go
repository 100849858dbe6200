// Command http is an HTTP server whose pooled clients leave before it stops.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os/signal"
	"syscall"
	"time"

	"github.com/drainstop/drainstop/drainapp"
)

func main() {
	stopped, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer cancel()
	drain, err := drainapp.Listen("127.0.0.1:8099")
	if err != nil {
		log.Fatal(err)
	}

	server := &http.Server{Addr: ":8080", Handler: http.HandlerFunc(answer), ReadHeaderTimeout: 10 * time.Second}
	drain.Watch(server)
	go func() {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()

	// After the all-clear this has nothing left to close. It is for a drain that runs out of time.
	<-stopped.Done()
	if err := server.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
}

func answer(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	fmt.Fprintln(w, "done")
}
