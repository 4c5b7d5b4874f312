package cluster

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// credentials are made afresh for each cluster. All of its servers listen on
// the same address, so they share one certificate.
type credentials struct {
	certificate []byte // Followed by the authority that signed it.
	adminToken  string

	certFile, keyFile, tokenFile, serviceAccountKeyFile string
}

func writeCredentials(dir string) (*credentials, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("generating the serving certificate: %w", err)
	}
	serviceAccountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, fmt.Errorf("generating the service account key: %w", err)
	}
	c := &credentials{
		certificate:           certificate,
		adminToken:            rand.Text(),
		certFile:              filepath.Join(dir, "serving.crt"),
		keyFile:               filepath.Join(dir, "serving.key"),
		tokenFile:             filepath.Join(dir, "tokens.csv"),
		serviceAccountKeyFile: filepath.Join(dir, "service-account.key"),
	}
	for path, content := range map[string][]byte{
		c.certFile:              certificate,
		c.keyFile:               key,
		c.tokenFile:             []byte(c.adminToken + ",admin,admin,system:masters\n"),
		c.serviceAccountKeyFile: serviceAccountKey,
	} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// adminConfig reaches any of the cluster's servers as an administrator.
func (c *credentials) adminConfig(port port) *rest.Config {
	return &rest.Config{
		Host:            port.url("https"),
		BearerToken:     c.adminToken,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.certificate},
		QPS:             -1,
	}
}

// servingFlags make a Kubernetes component serve HTTPS on a loopback port.
func (c *credentials) servingFlags(port port) []string {
	return []string{
		"--bind-address=" + loopback,
		fmt.Sprintf("--secure-port=%d", port),
		"--tls-cert-file=" + c.certFile,
		"--tls-private-key-file=" + c.keyFile,
	}
}

func (c *Cluster) writeKubeconfig(user, token string) (string, error) {
	const name = "muster"
	path := filepath.Join(c.Dir, user+".kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: user}},
		CurrentContext: name,
	}, path)
}
