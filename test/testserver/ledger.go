package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func init() { commands["ledger"] = ledger }

// ledger shuts down gracefully, and logs "answered" for each request that it answers. A POST
// to /closing makes it answer with "Connection: close" from then on.
//
// With -racy it loses the idle-close race on purpose: for two seconds after SIGTERM, it closes
// each kept-alive connection at the instant that the next request arrives on it.
func ledger(args []string) {
	flags := flag.NewFlagSet("ledger", flag.ExitOnError)
	racy := flags.Bool("racy", false, "close idle connections at the worst instant")
	_ = flags.Parse(args)

	var stopping, closing atomic.Bool
	var used sync.Map
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/closing", func(http.ResponseWriter, *http.Request) { closing.Store(true) })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if _, kept := used.Swap(r.RemoteAddr, true); kept && stopping.Load() {
			panic(http.ErrAbortHandler)
		}
		if closing.Load() {
			w.Header().Set("Connection", "close")
		}
		work(w, r)
		fmt.Println("answered")
	})
	server := &http.Server{Handler: mux, ConnState: func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			used.Delete(conn.RemoteAddr().String())
		}
	}}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go func() { log.Print(server.Serve(must(net.Listen("tcp", ":8080")))) }()
	<-stop
	if stopping.Store(*racy); *racy {
		time.Sleep(2 * time.Second)
	}
	_ = server.Shutdown(context.Background())
}
