package cli

import (
	"log/slog"
	"net"
	"strconv"

	"github.com/spf13/cobra"
	discoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"

	"github.com/drainstop/drainstop/internal/haproxy"
	"github.com/drainstop/drainstop/internal/router"
)

// routerManagerCommand is hidden because only the manifests of `router` run it.
func routerManagerCommand() *cobra.Command {
	m := &router.Manager{HAProxy: haproxy.Client{Network: "unix", Address: router.SocketPath}}
	var backends []string
	cmd := &cobra.Command{
		Use:    router.ManagerCommand,
		Short:  "Keep a router's HAProxy in step with a Service",
		Hidden: true,
		Args:   cobra.NoArgs,
	}
	kube := addKubeFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&m.Service, "service", "", "the Service to follow")
	flags.StringVar((*string)(&m.Family), "family", "IPv4", "address family of the servers")
	flags.StringArrayVar(&backends, "backend", nil, "a port's name, a colon, and options for its servers")
	flags.StringVar((*string)(&m.PodUID), "pod-uid", "", "this pod's UID")
	flags.DurationVar(&m.MinWait, "min-wait", 0, "shortest drain of this pod")
	flags.DurationVar(&m.Timeout, "timeout", 0, "longest drain of this pod")
	for _, name := range []string{"service", "backend", "pod-uid", "timeout"} {
		_ = cmd.MarkFlagRequired(name)
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, namespace, err := kube.load()
		if err != nil {
			return err
		}
		discovery, err := discoveryv1.NewForConfig(config)
		if err != nil {
			return err
		}
		m.Slices = discovery.EndpointSlices(namespace)
		m.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		for _, text := range backends {
			m.Backends = append(m.Backends, router.ParseBackend(text))
		}
		listener, err := net.Listen("tcp", ":"+strconv.Itoa(router.StatusPort))
		if err != nil {
			return err
		}
		return m.Run(cmd.Context(), listener)
	}
	return cmd
}
