package cluster

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// A webhookServer is where a controller is to serve its webhooks.
type webhookServer struct {
	port             port
	dir              string // Holds tls.crt and tls.key.
	certificate, key []byte // The certificate is its own authority.
}

func newWebhookServer(dir string) (*webhookServer, error) {
	port, err := reservePort()
	if err != nil {
		return nil, err
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048) // Kueue reads no other kind.
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "webhooks"},
		IPAddresses:           []net.IP{net.ParseIP(loopback)},
		DNSNames:              kueueCertificateNames,
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	s := &webhookServer{port: port, dir: dir, certificate: pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})}
	if s.key, err = keyutil.MarshalPrivateKeyToPEM(key); err != nil {
		return nil, err
	}
	return s, errors.Join(
		os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "tls.crt"), s.certificate, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), s.key, 0o600),
	)
}

func (s *webhookServer) clientConfig(path string) admissionv1.WebhookClientConfig {
	return admissionv1.WebhookClientConfig{URL: new(s.port.url("https") + path), CABundle: s.certificate}
}

// installWebhooks creates the webhook configurations of a kustomization, with
// the server in the place of their Service.
func (c *Cluster) installWebhooks(ctx context.Context, name, kustomization string, server *webhookServer) error {
	manifests, err := c.Kubectl(ctx, "", "kustomize", kustomization)
	if err != nil {
		return err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		// A mutating configuration has every field of a validating one.
		var configuration admissionv1.MutatingWebhookConfiguration
		if err := decoder.Decode(&configuration); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(configuration.Webhooks) == 0 { // The Service.
			continue
		}
		configuration.ObjectMeta = metav1.ObjectMeta{Name: name + "-" + configuration.Name}
		for i, webhook := range configuration.Webhooks {
			configuration.Webhooks[i].ClientConfig = server.clientConfig(*webhook.ClientConfig.Service.Path)
		}
		manifest, err := json.Marshal(configuration)
		if err != nil {
			return err
		}
		if _, err := c.Kubectl(ctx, string(manifest), "create", "--filename=-"); err != nil {
			return err
		}
	}
}
