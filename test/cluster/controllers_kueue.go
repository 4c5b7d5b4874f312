package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KueueNamespace is where Kueue looks for its Secrets.
const KueueNamespace = "kueue-system"

// Kueue's certificate management stays on, because without it Kueue reads a
// fixed path under /etc. Its visibility server would listen on every address.
const kueueConfig = `apiVersion: config.kueue.x-k8s.io/v1beta2
namespace: ` + KueueNamespace + `
featureGates: {VisibilityOnDemand: false, ElasticJobsViaWorkloadSlices: true}
integrations: {frameworks: [batch/job, pod, statefulset]}
`

// Kueue keeps the authority and the certificate that it finds if they have these names.
var kueueCertificateNames = []string{"kueue-ca", "kueue-webhook-service." + KueueNamespace + ".svc"}

// prepareKueue hands Kueue the server's certificate, and points the conversion of its CRDs at the server.
func prepareKueue(ctx context.Context, c *Cluster, server *webhookServer) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: KueueNamespace}}
	if _, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "kueue-webhook-server-cert"},
		Data:       map[string][]byte{"ca.crt": server.certificate, "ca.key": server.key, "tls.crt": server.certificate, "tls.key": server.key},
	}
	if _, err := c.Client.CoreV1().Secrets(KueueNamespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return err
	}
	client, err := json.Marshal(server.clientConfig("/convert"))
	if err != nil {
		return err
	}
	args := []string{"patch", "--type=merge", fmt.Sprintf(
		`--patch={"spec": {"conversion": {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": %s}}}}`, client)}
	for _, resource := range []string{"clusterqueues", "cohorts", "localqueues", "multikueueclusters", "workloads"} {
		args = append(args, "crd/"+resource+".kueue.x-k8s.io")
	}
	_, err = c.Kubectl(ctx, "", args...)
	return err
}
