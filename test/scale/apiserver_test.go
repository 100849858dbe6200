//go:build linux

package scale

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	apiIP   = "10.0.0.1"
	etcdURL = "http://127.0.0.1:2379"
	// credentialsDir is where a pod finds its service account.
	credentialsDir = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// startAPIServer returns an administrator's client.
func startAPIServer(b *testing.B) client.WithWatch {
	dir, token := b.TempDir(), rand.Text()
	write := func(path string, content []byte) string {
		check(b, os.WriteFile(path, content, 0o600))
		return path
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey(apiIP, nil, nil)
	check(b, err)
	signer, err := keyutil.MakeEllipticPrivateKeyPEM()
	check(b, err)
	signerFile := write(filepath.Join(dir, "signer.key"), signer)

	daemon(b, exec.Command("etcd", "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync"))
	daemon(b, exec.Command("kube-apiserver", "--etcd-servers", etcdURL, "--advertise-address", apiIP,
		"--service-cluster-ip-range", "172.20.0.0/16", "--enable-aggregator-routing", "--authorization-mode", "RBAC",
		"--tls-cert-file", write(filepath.Join(credentialsDir, "ca.crt"), certificate),
		"--tls-private-key-file", write(filepath.Join(dir, "tls.key"), key),
		"--token-auth-file", write(filepath.Join(dir, "tokens.csv"), []byte(token+",admin,admin,system:masters\n")),
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", signerFile, "--service-account-signing-key-file", signerFile))

	config := &rest.Config{
		Host: "https://" + apiIP + ":6443", BearerToken: token, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
	}
	raw, err := rest.HTTPClientFor(config)
	check(b, err)
	await(b, "the API server", func() error {
		_, err := fetch(b.Context(), raw, http.MethodGet, config.Host+"/readyz", "", nil)
		return err
	})
	api, err := client.NewWithWatch(config, client.Options{})
	check(b, err)
	return api
}

// store writes namespaced objects straight to etcd, where the API server's watch finds
// them. Admitting 10,000 pods and their statuses would take most of the run.
func store(b *testing.B, objects []client.Object) {
	type put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
	encoder := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	each(b, slices.Collect(slices.Chunk(objects, 50)), func(batch []client.Object) error {
		var puts []map[string]put
		for _, object := range batch {
			kinds, _, err := scheme.Scheme.ObjectKinds(object)
			if err != nil {
				return err
			}
			object.GetObjectKind().SetGroupVersionKind(kinds[0])
			var value bytes.Buffer
			if err := encoder.Encode(object, &value); err != nil {
				return err
			}
			key := "/registry/" + strings.ToLower(kinds[0].Kind) + "s/" + client.ObjectKeyFromObject(object).String()
			puts = append(puts, map[string]put{"requestPut": {[]byte(key), value.Bytes()}})
		}
		body, err := json.Marshal(map[string][]map[string]put{"success": puts})
		if err == nil {
			_, err = fetch(b.Context(), http.DefaultClient, http.MethodPost, etcdURL+"/v3/kv/txn", "", body)
		}
		return err
	})
}
