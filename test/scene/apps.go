package scene

import (
	"path/filepath"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/drainstop/drainstop/internal/wire"
	"github.com/drainstop/drainstop/test/rig"
)

// App is a program for a pod to run.
type App struct {
	Name string
	// Protocol is empty for a worker. A server for HTTP answers "done" after the time that
	// the query gives both as wait=1.5s and as seconds=1.5.
	Protocol wire.Protocol
	image    func(*rig.Namespace) string
	args     []string
}

// The apps, each with its default settings. Those that are called graceful, and nginx, Puma
// and Caddy, finish their requests when they are stopped.
//
// Puma alone differs: it starts its five threads at once. While it is still starting them it
// counts a request twice, so the fourth of a burst can wait a whole turn and time out.
var (
	Go           = App{"net/http", wire.ProtocolHTTP, goImage, []string{"/testserver", "serve"}}
	GracefulGo   = Go.With("graceful net/http", "-graceful")
	GRPC         = App{"grpc-go", wire.ProtocolGRPC, grpcImage, []string{"/grpcserver"}}
	GracefulGRPC = GRPC.With("graceful grpc-go", "-graceful")
	Nginx        = App{"nginx", wire.ProtocolHTTP, func(ns *rig.Namespace) string { return ns.Nginx("SIGQUIT").Image }, nil}
	Puma         = App{"Puma", wire.ProtocolHTTP, pumaImage, []string{"puma", "--threads", "5:5", "--port", "8080", "/config.ru"}}
	Caddy        = App{"Caddy", wire.ProtocolHTTP, caddyImage, []string{"caddy", "reverse-proxy", "--from", ":8080", "--to", "$(" + upstreamVariable + ")"}}
	Redis        = App{"Redis", wire.ProtocolSession, redisImage, []string{"redis-server", "--save", "", "--protected-mode", "no"}}

	// DeafNode has no handler for SIGTERM and is PID 1, so only SIGKILL ends it.
	DeafNode     = App{"Node as PID 1", wire.ProtocolHTTP, nodeImage, []string{"node", "/server.js"}}
	Node         = App{"Node under tini", wire.ProtocolHTTP, nodeImage, []string{"tini", "--", "node", "/server.js"}}
	GracefulNode = DeafNode.With("graceful Node", "graceful")

	// Worker has no port, and abandons its one long job on SIGTERM.
	Worker = App{"worker", "", goImage, []string{"sh", "-c", "trap 'exit 0' TERM; echo " + jobStarted + "; sleep 600 & wait; echo " + jobFinished}}
)

// With returns the app under another name, with more arguments.
func (a App) With(name string, args ...string) App {
	a.Name, a.args = name, slices.Concat(a.args, args)
	return a
}

// upstreamVariable holds the address of a server that outlives the pod, for a proxy to call.
const upstreamVariable = "UPSTREAM"

var ports = map[wire.Protocol]corev1.ContainerPort{
	wire.ProtocolHTTP:    {Name: "http", ContainerPort: rig.Port},
	wire.ProtocolGRPC:    {Name: "grpc", ContainerPort: rig.Port},
	wire.ProtocolSession: {Name: "redis", ContainerPort: 6379},
}

func (a App) container(ns *rig.Namespace) corev1.Container {
	c := rig.Container("app", a.image(ns), a.args...)
	if a.Protocol == wire.ProtocolHTTP {
		c = rig.Serving(c)
	} else if port, serves := ports[a.Protocol]; serves {
		c.Ports = []corev1.ContainerPort{port}
		c.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 5, ProbeHandler: corev1.ProbeHandler{
			TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port.ContainerPort)},
		}}
	}
	return c
}

func goImage(ns *rig.Namespace) string {
	return rig.Image(ns.T, rig.Recipe{Name: "shellserver", Shell: true, Copy: []string{rig.Program(ns.T, "./test/testserver") + ":/testserver"}})
}

func grpcImage(ns *rig.Namespace) string {
	return rig.Image(ns.T, rig.Recipe{Name: "grpcserver", Copy: []string{rig.Program(ns.T, "./test/testserver/grpcserver") + ":/grpcserver"}})
}

func redisImage(ns *rig.Namespace) string {
	return rig.Image(ns.T, rig.Recipe{Name: "redis", Copy: []string{"/usr/bin/redis-server"}})
}

func caddyImage(ns *rig.Namespace) string {
	return rig.Image(ns.T, rig.Recipe{Name: "caddy", Shell: true, Copy: []string{"/usr/bin/caddy"}, Config: v1.Config{Env: []string{"HOME=/tmp"}}})
}

const nodeServer = `const server = require('http').createServer((request, response) => {
  const seconds = new URL(request.url, 'http://app').searchParams.get('seconds');
  request.resume().on('end', () => setTimeout(() => response.end('done\n'), seconds * 1000));
}).listen(8080);
if (process.argv[2] === 'graceful') process.on('SIGTERM', () => server.close());
`

func nodeImage(ns *rig.Namespace) string {
	return rig.Image(ns.T, rig.Recipe{Name: "node", Copy: []string{"/usr/bin/node", "/usr/bin/tini"}, Text: map[string]string{"/server.js": nodeServer}})
}

const rackApp = `run(lambda do |env|
  sleep env['QUERY_STRING'][/seconds=([\d.]+)/, 1].to_f
  [200, {'Content-Length' => '5'}, ["done\n"]]
end)
`

func pumaImage(ns *rig.Namespace) string {
	return rig.Image(ns.T, rig.Recipe{
		Name: "puma", Shell: true, Text: map[string]string{"/config.ru": rackApp},
		Copy: append(glob(ns.T, "/usr/lib/*-linux-gnu/ruby*"), "/usr/bin/puma", "/usr/bin/ruby", "/usr/lib/ruby", "/usr/share/rubygems-integration"),
	})
}

func glob(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	rig.Check(t, err)
	return paths
}
