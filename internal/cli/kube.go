package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeFlags are the flags that choose a cluster and a namespace, as in kubectl.
type kubeFlags struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
}

func addKubeFlags(cmd *cobra.Command) *kubeFlags {
	k := &kubeFlags{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	cmd.Flags().StringVar(&k.rules.ExplicitPath, "kubeconfig", "", "path of the kubeconfig file")
	cmd.Flags().StringVar(&k.overrides.CurrentContext, "context", "", "kubeconfig context to use")
	cmd.Flags().StringVarP(&k.overrides.Context.Namespace, "namespace", "n", "", "namespace, if not the context's")
	return k
}

// load returns the connection and the namespace that the flags select.
func (k *kubeFlags) load() (*rest.Config, string, error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(k.rules, &k.overrides)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("no cluster to talk to: %w; set KUBECONFIG or pass --kubeconfig", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, "", fmt.Errorf("reading the namespace from the kubeconfig: %w", err)
	}
	config.QPS = -1 // the API server's own fairness rules do the limiting
	return config, namespace, nil
}
