package cluster

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Proxy stands between Muster and the API server, to delay or refuse requests.
type Proxy struct {
	// Kubeconfig leads Muster's ServiceAccount through the proxy.
	Kubeconfig string
	server     *httptest.Server
}

// StartProxy starts a proxy that leaves every request to a Fault.
func (c *Cluster) StartProxy(ctx context.Context, serve Fault) (*Proxy, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0) // Every watch ends in a cancelled request.
	// Requests keep the credentials that they came with.
	if forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config)); err != nil {
		return nil, err
	}
	direct, err := c.MusterKubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := clientcmd.LoadFromFile(direct)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(c.Dir, "proxy-*.kubeconfig")
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}

	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r, forward) })
	p := &Proxy{Kubeconfig: file.Name(), server: httptest.NewUnstartedServer(handler)}
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, forward.ErrorLog
	p.server.StartTLS()
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server, cluster.CertificateAuthority = p.server.URL, ""
		cluster.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	}
	if err := clientcmd.WriteToFile(*kubeconfig, p.Kubeconfig); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

// Stop ends the proxy and the requests that it is serving.
func (p *Proxy) Stop() {
	p.server.CloseClientConnections()
	p.server.Close()
}
