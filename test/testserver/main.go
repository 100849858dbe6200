// Command testserver is every small program that the cluster tests run in pods: apps
// to drain, clients that count losses, and balancers with known faults.
// Each subcommand has a file, which adds it to commands.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"sync"
)

var commands = map[string]func(args []string){}

func main() {
	log.SetFlags(log.Lmicroseconds)
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		log.Fatal("usage: testserver COMMAND [FLAGS]")
	}
	commands[os.Args[1]](os.Args[2:])
}

// serveResult makes this process a task for rig.StartTask. Call it once the work is
// under way. The first request for the result runs finish.
func serveResult[T any](finish func() T) {
	once := sync.OnceValue(finish)
	mux := http.NewServeMux()
	mux.HandleFunc("/ready", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/result", func(w http.ResponseWriter, _ *http.Request) {
		// The status goes first, so that the API server's proxy waits for the rest.
		_ = http.NewResponseController(w).Flush()
		if err := json.NewEncoder(w).Encode(once()); err != nil {
			log.Print(err)
		}
	})
	log.Fatal(http.ListenAndServe(":9999", mux))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
