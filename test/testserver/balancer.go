package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

func init() { commands["balancer"] = balance }

// balance is a round-robin TCP balancer that follows a Service in its own namespace, with
// the faults of real ones. It has no health checks. Its task's result is the number of
// connections that it has reset.
func balance(args []string) {
	b := &balancer{routed: map[string]bool{}, open: map[*net.TCPConn]string{}}
	flags := flag.NewFlagSet("balancer", flag.ExitOnError)
	service := flags.String("service", "", "Service to follow")
	follow := flags.String("follow", "endpoints", "what to follow: endpoints or slices")
	listen := flags.String("listen", ":8080", "address")
	flags.StringVar(&b.port, "port", "8080", "the backends' port")
	flags.DurationVar(&b.lag, "lag", 0, "apply removals this late")
	flags.StringVar(&b.reset, "reset", "never", "reset a backend's connections: leave (once it isn't ready), unserving or never")
	flags.BoolVar(&b.retry, "retry", false, "try the other backends when one refuses")
	_ = flags.Parse(args)
	if !slices.Contains([]string{"leave", "unserving", "never"}, b.reset) || *follow != "endpoints" && *follow != "slices" {
		log.Fatal("bad -reset or -follow")
	}

	listener := must(net.Listen("tcp", *listen))
	found := make(chan struct{})
	markFound := sync.OnceFunc(func() { close(found) })
	go watchBackends(*follow, *service, func(view map[string]backendState) {
		if b.see(view); len(b.candidates()) > 0 {
			markFound()
		}
	})
	<-found
	go func() {
		for {
			go b.relay(must(listener.Accept()).(*net.TCPConn))
		}
	}()
	serveResult(func() int {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.resets
	})
}

// backendState is what the endpoints say of an address. One that they lack is neither.
type backendState struct{ Ready, Serving bool }

type balancer struct {
	port, reset string
	lag         time.Duration
	retry       bool

	mu     sync.Mutex
	latest map[string]backendState
	routed map[string]bool
	// open maps clients' connections to their backends.
	open         map[*net.TCPConn]string
	turn, resets int
}

func (b *balancer) see(view map[string]backendState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for ip, state := range view {
		if state.Ready && !b.routed[ip] {
			log.Print("adding ", ip)
			b.routed[ip] = true
		}
	}
	for ip, was := range b.latest {
		left, unserving := was.Ready && !view[ip].Ready, was.Serving && !view[ip].Serving
		if left || unserving {
			time.AfterFunc(b.lag, func() { b.remove(ip, left, b.reset == "leave" && left || b.reset == "unserving" && unserving) })
		}
	}
	b.latest = view
}

func (b *balancer) remove(ip string, left, cut bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if left && !b.latest[ip].Ready {
		log.Print("removing ", ip)
		delete(b.routed, ip)
	}
	for conn, backend := range b.open {
		if cut && backend == ip {
			b.resets++
			abortConn(conn)
		}
	}
}

// candidates returns the backends, starting with the one whose turn it is.
func (b *balancer) candidates() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	ips := slices.Sorted(maps.Keys(b.routed))
	b.turn++
	first := b.turn % max(1, len(ips))
	return slices.Concat(ips[first:], ips[:first])
}

// relay picks afresh for each attempt, since a rollout can replace every backend while one times out.
func (b *balancer) relay(client *net.TCPConn) {
	for tried := map[string]bool{}; ; {
		untried := slices.DeleteFunc(b.candidates(), func(ip string) bool { return tried[ip] })
		if len(untried) == 0 {
			break
		}
		ip := untried[0]
		tried[ip] = true
		// A pod that is gone refuses nothing, so the timeout stands in for a refusal.
		conn, err := net.DialTimeout("tcp", net.JoinHostPort(ip, b.port), 2*time.Second)
		if err == nil {
			b.splice(client, conn.(*net.TCPConn), ip)
			return
		}
		log.Print("no connection to a backend: ", err)
		if !b.retry {
			break
		}
	}
	abortConn(client)
}

func (b *balancer) splice(client, backend *net.TCPConn, ip string) {
	b.mu.Lock()
	b.open[client] = ip
	b.mu.Unlock()
	var both sync.WaitGroup
	for to, from := range map[*net.TCPConn]*net.TCPConn{client: backend, backend: client} {
		both.Go(func() {
			if _, err := io.Copy(to, from); err != nil {
				abortConn(to)
				abortConn(from)
			}
			_ = to.CloseWrite()
		})
	}
	both.Wait()
	_, _ = client.Close(), backend.Close()
	b.mu.Lock()
	delete(b.open, client)
	b.mu.Unlock()
}

// abortConn closes with a reset.
func abortConn(conn *net.TCPConn) {
	_, _ = conn.SetLinger(0), conn.Close()
}

// endpointsEvent is a watch event of either an Endpoints or an EndpointSlice.
type endpointsEvent struct {
	Type   string
	Object struct {
		Metadata  struct{ Name string }
		Subsets   []struct{ Addresses []struct{ IP string } }
		Endpoints []struct {
			Addresses  []string
			Conditions backendState
		}
	}
}

// watchBackends calls see with all of a Service's addresses at each change. It speaks to the
// API server directly, which keeps client-go out of every test's image.
func watchBackends(follow, service string, see func(map[string]backendState)) {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	namespace := string(must(os.ReadFile(account + "namespace")))
	path := fmt.Sprintf("/api/v1/namespaces/%s/endpoints?fieldSelector=metadata.name=%s", namespace, service)
	if follow == "slices" {
		path = fmt.Sprintf("/apis/discovery.k8s.io/v1/namespaces/%s/endpointslices?labelSelector=kubernetes.io/service-name=%s", namespace, service)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(account + "ca.crt")))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	server := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	request := must(http.NewRequest(http.MethodGet, "https://"+server+path+"&watch=true&resourceVersion=0", nil))
	request.Header.Set("Authorization", "Bearer "+string(must(os.ReadFile(account+"token"))))
	response, err := client.Do(request)
	if err != nil || response.StatusCode != http.StatusOK {
		log.Fatal("watching ", path, ": ", response, err)
	}
	defer response.Body.Close()

	objects := map[string]map[string]backendState{}
	for events := json.NewDecoder(response.Body); ; {
		var event endpointsEvent
		if err := events.Decode(&event); err != nil {
			log.Fatal("the watch ended: ", err)
		}
		own := map[string]backendState{}
		for _, subset := range event.Object.Subsets {
			for _, address := range subset.Addresses {
				own[address.IP] = backendState{Ready: true, Serving: true}
			}
		}
		for _, endpoint := range event.Object.Endpoints {
			own[endpoint.Addresses[0]] = endpoint.Conditions
		}
		if objects[event.Object.Metadata.Name] = own; event.Type == "DELETED" {
			clear(own)
		}
		view := map[string]backendState{}
		for _, object := range objects {
			maps.Copy(view, object)
		}
		see(view)
	}
}
