package drain

import (
	"cmp"
	"slices"

	"github.com/drainstop/drainstop/internal/wire"
)

// protocols has the words by which a port or a server's process gives its protocol away,
// and the ports that are known for one.
var protocols = []struct {
	protocol wire.Protocol
	words    []string
	ports    []uint16
}{
	{wire.ProtocolGRPC, []string{"grpc", "grpcs", "h2", "h2c", "http2"}, []uint16{4317, 50051}},
	{wire.ProtocolSession, []string{
		"redis", "valkey", "memcached", "postgres", "postgresql", "pgbouncer", "mysql", "mysqld", "mariadbd", "mongo", "mongod", "mongodb",
		"mqtt", "mosquitto", "amqp", "kafka", "nats", "cql", "db", "sql",
	}, []uint16{1883, 3306, 4222, 5432, 5672, 6379, 6432, 8883, 9042, 9092, 11211, 27017}},
	{wire.ProtocolHTTP, []string{"http", "https", "web", "nginx", "httpd", "apache2", "gunicorn", "uvicorn", "puma", "caddy"}, []uint16{80, 443}},
}

// ProtocolOf guesses what a port speaks from its names, best first, and then from its number.
// A name may be the port's, its appProtocol, or that of the server's process.
func ProtocolOf(port uint16, names ...string) wire.Protocol {
	for _, name := range names {
		for _, p := range protocols {
			if hasWord(name, p.words) {
				return p.protocol
			}
		}
	}
	for _, p := range protocols {
		if slices.Contains(p.ports, port) {
			return p.protocol
		}
	}
	return ""
}

// AdviseClients says how to move clients that keep their connections.
func AdviseClients(protocol wire.Protocol) string {
	switch protocol {
	case wire.ProtocolHTTP:
		return "have the app answer Connection: close on drainstop.dev/notify, or set drainstop.dev/proxy: http, or use the router"
	case wire.ProtocolGRPC:
		return "have the app send GOAWAY on drainstop.dev/notify, as gRPC's GracefulStop does, or set drainstop.dev/proxy: http"
	case wire.ProtocolSession:
		return "have the server end each session between commands or transactions on drainstop.dev/notify or drainstop.dev/signal, and have clients reconnect"
	}
	return "have the app turn its clients away on drainstop.dev/notify"
}

// AdviseTime says how to get more time than a limit gave.
func AdviseTime(limit wire.Limit) string {
	switch limit {
	case wire.LimitDelete:
		return "delete the pod with a longer --grace-period, or with none, which gives the pod's own"
	case wire.LimitGrace:
		return "raise terminationGracePeriodSeconds"
	case wire.LimitShutdown:
		return "give the node longer to shut down, in the kubelet's shutdownGracePeriod and the chart's kubeletStops.shutdownGrace"
	case wire.LimitEviction:
		return "have the kubelet evict softly, and give its evictionMaxPodGracePeriod as the chart's kubeletStops.evictionGrace"
	}
	return "raise drainstop.dev/timeout"
}

// AdviseKill names the likely cause of a SIGKILL at the end of the grace period, and the fix.
// deaf is whether PID 1 is known to have no handler for its stop signal.
func AdviseKill(deaf bool, limit wire.Limit) string {
	if deaf {
		return "PID 1 has no handler for its stop signal, so the kernel dropped it: handle the signal in the app, or start the app with an init such as tini"
	}
	if limit != wire.LimitDelete && limit != wire.LimitShutdown && limit != wire.LimitEviction {
		limit = wire.LimitGrace
	}
	return "the app was still running at the end of its grace period: have it exit on its stop signal, or " + AdviseTime(limit)
}

// advise says what would have given one container a better verdict.
func advise(r wire.Report) string {
	var e wire.Evidence
	if r.Evidence != nil {
		e = *r.Evidence
	}
	switch (outcome{r.Verdict, r.Cause}) {
	case outcome{wire.Observed, wire.CauseCut}:
		return "the app ended with requests in flight, which drainstop.dev/mode: drain would have waited for"
	case outcome{wire.Observed, wire.CauseHandover}:
		return "requests were in flight at the stop signal, and what became of them wasn't seen"
	case outcome{wire.Observed, wire.CauseRouted}:
		return "nothing was seen cut, but routes could still send, and a connection that is refused can't be seen"
	case outcome{wire.Killed, wire.CauseGrace}, outcome{wire.Observed, wire.CauseGrace}:
		return "container " + r.Container + ": " + AdviseKill(e.Deaf, e.Limit)
	case outcome{wire.Killed, wire.CauseOOM}, outcome{wire.Interrupted, wire.CauseOOM}:
		return "container " + r.Container + " ran out of memory, which it shares with the agent while it stops: raise its memory limit"
	case outcome{wire.Crashed, wire.CauseExit}:
		return "container " + r.Container + " exited with an error after its stop signal: see the end of its log"
	case outcome{wire.Interrupted, wire.CauseExit}:
		return "the app exited with requests in flight: have it finish them first"
	case outcome{wire.Interrupted, wire.CauseNoReport}:
		if len(r.Exits) == 0 {
			return "the pod was removed before container " + r.Container + " was seen to end, as after a forced delete or on a lost node"
		}
		if r.Phase == "" {
			return "no report came from container " + r.Container + ": see whether it died before its hook ran, or look for a FailedPreStopHook Event, and leave the agent memory and PIDs to start with"
		}
		return "container " + r.Container + " ended before its agent reported a release: see the end of its log"
	case outcome{wire.Unwatched, wire.CauseNoPort}:
		return "the pod has no port to watch: to have its work waited for, give it drainstop.dev/notify and drainstop.dev/all-clear"
	case outcome{wire.Presumed, wire.CauseIdle}:
		if e.Raced {
			return "clients were still sending as the server closed its idle connections, and a request may have met that: " + AdviseClients(cmp.Or(e.Protocol, wire.ProtocolHTTP))
		}
		if e.AllClear {
			return "connections were still open at the all-clear, and a request may have met their closing: " +
				"have clients cap their pools, or give them a short idle timeout and set drainstop.dev/wait-for: connections"
		}
		if e.Protocol == wire.ProtocolSession {
			return "a session that is in a transaction looks idle too: to be sure, " + AdviseClients(e.Protocol)
		}
		return "a stream that has paused looks idle too: if there are any, set drainstop.dev/wait-for: connections"
	case outcome{wire.Presumed, wire.CauseExit}:
		if e.Launcher {
			return "npm and its like exit with 1 on the stop signal, as they do on an error: to tell them apart, start the app without them"
		}
		if e.Ruby {
			return "as PID 1, Ruby exits with 1 on its stop signal, as it does on an error: to tell them apart, start it with an init such as tini"
		}
	case outcome{wire.Presumed, wire.CauseRouted}:
		return "a route sends to the pod until it exits, though no traffic was seen on it"
	case outcome{wire.Deadline, wire.CauseRouted}:
		return adviseRouted(e)
	case outcome{wire.Deadline, wire.CauseHandover}:
		if e.Protocol == wire.ProtocolSession {
			return "clients were still using their sessions at the stop signal: give their connections a lifetime and set drainstop.dev/wait-for: connections, or " + AdviseClients(e.Protocol)
		}
		return "clients kept sending, so the rest was up to the app: have it finish its requests on its stop signal, or " + AdviseClients(e.Protocol)
	case outcome{wire.Deadline, wire.CauseTimeout}:
		return adviseTimeout(e)
	}
	return ""
}

func adviseRouted(e wire.Evidence) string {
	switch {
	case e.Routed:
		return "a route could still send: " + AdviseTime(e.Limit)
	case e.Fronted:
		return "requests were still coming: if from the ingress controller or balancer, look for sticky sessions, or " + AdviseTime(e.Limit) +
			"; if from clients that keep their connections, " + AdviseClients(e.Protocol)
	case e.Unending:
		return "traffic was still arriving, and a route sends to the pod until it exits: keep another pod ready, and send clients to a Service that drops terminating pods"
	}
	return "traffic was still arriving by no known route: find its sender, list ports that only get checks in drainstop.dev/ignore-ports, or set drainstop.dev/min-wait"
}

func adviseTimeout(e wire.Evidence) string {
	more := AdviseTime(e.Limit)
	switch {
	case e.Outstanding == wire.GateNotify:
		return "the app never took its notification: check drainstop.dev/notify, or " + more
	case e.Outstanding == wire.GateAllClear:
		return "the app never gave its all-clear: check drainstop.dev/all-clear, or " + more
	case e.Outstanding == wire.GateHook:
		return "the container's own hook was still running: " + more
	case isWork(e.Outstanding):
		return more + "; if these clients never leave, " + AdviseClients(e.Protocol) + "; or list their port in drainstop.dev/ignore-ports"
	}
	return more
}
