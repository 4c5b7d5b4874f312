package integration

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"muster.dev/muster/test/cluster"
)

const leaseFlowSchema = "muster-leader-election"

// flowSchemaOverlay writes the overlay of docs/operators/install.md, and returns its directory.
func flowSchemaOverlay(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	manifests, err := filepath.Rel(dir, filepath.Join(cluster.Root(), "manifests")) // Kustomize refuses an absolute path.
	if err != nil {
		t.Fatal(err)
	}
	overlay := fmt.Sprintf("resources: [%q]\ncomponents: [%q]\n", manifests+"/base", manifests+"/flowschema")
	if err := os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(overlay), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

// classify makes a request without a body, and returns the UIDs of the FlowSchema and the
// priority level that took it. The API server names them also if it then refuses the request.
func classify(ctx context.Context, c *cluster.Cluster, token, method, path string) (schema, level string, _ error) {
	config := rest.CopyConfig(c.Config)
	config.BearerToken = token
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return "", "", err
	}
	request, err := http.NewRequestWithContext(ctx, method, config.Host+path, nil)
	if err != nil {
		return "", "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", "", err
	}
	schema = response.Header.Get(flowcontrolv1.ResponseHeaderMatchedFlowSchemaUID)
	level = response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID)
	return schema, level, response.Body.Close()
}

func TestFlowSchemaTakesOnlyTheRequestsForMustersLease(t *testing.T) {
	ctx, c := t.Context(), privatePlane(t, cluster.Options{Version: version, NoControllers: true}).Cluster
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	token := func(namespace, name string) string {
		t.Helper()
		token, err := c.Token(ctx, namespace, name)
		must(err)
		return token
	}
	for _, command := range []string{
		"create namespace scheduling",
		"create namespace other",
		"create serviceaccount muster-scheduler --namespace=other",
		"create serviceaccount other --namespace=scheduling",
	} {
		_, err := c.Kubectl(ctx, "", strings.Fields(command)...)
		must(err)
	}
	must(c.InstallChart(ctx, "scheduling", "flowSchema: true"))
	ours, err := c.Client.FlowcontrolV1().FlowSchemas().Get(ctx, leaseFlowSchema, metav1.GetOptions{})
	must(err)
	election, err := c.Client.FlowcontrolV1().PriorityLevelConfigurations().Get(ctx, "leader-election", metav1.GetOptions{})
	must(err)

	const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	muster := token("scheduling", "muster-scheduler")
	eventually := func(what string, done wait.ConditionWithContextFunc) {
		t.Helper()
		if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, done); err != nil {
			t.Fatalf("waiting until %s: %v", what, err)
		}
	}
	eventually("the FlowSchema applies", func(ctx context.Context) (bool, error) {
		schema, _, err := classify(ctx, c, muster, http.MethodGet, leases+"/muster")
		return schema == string(ours.UID), err
	})

	for name, r := range map[string]struct {
		token, method, path string
		want                bool
	}{
		"reading the lease":              {muster, http.MethodGet, leases + "/muster", true},
		"creating it":                    {muster, http.MethodPost, leases, true},
		"renewing it":                    {muster, http.MethodPut, leases + "/muster", true},
		"listing leases":                 {muster, http.MethodGet, leases, false},
		"a lease in another namespace":   {muster, http.MethodGet, "/apis/coordination.k8s.io/v1/namespaces/other/leases/muster", false},
		"a binding":                      {muster, http.MethodPost, "/api/v1/namespaces/kube-system/pods/p/binding", false},
		"another account":                {token("scheduling", "other"), http.MethodGet, leases + "/muster", false},
		"that name in another namespace": {token("other", "muster-scheduler"), http.MethodGet, leases + "/muster", false},
	} {
		schema, level, err := classify(ctx, c, r.token, r.method, r.path)
		must(err)
		if schema == "" || (schema == string(ours.UID)) != r.want || (level == string(election.UID)) != r.want {
			t.Errorf("%s: went by the FlowSchema %q to the level %q; want %t for Muster's (%s) and leader-election (%s)", name, schema, level, r.want, ours.UID, election.UID)
		}
	}

	// The requests that Muster really makes are those above.
	dispatched := func() string {
		metrics, err := c.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		must(err)
		_, count, _ := strings.Cut(string(metrics), `apiserver_flowcontrol_dispatched_requests_total{flow_schema="`+leaseFlowSchema+`",priority_level="leader-election"} `)
		count, _, _ = strings.Cut(count, "\n")
		return count
	}
	leader, err := c.StartMuster(ctx)
	must(err)
	eventually("Muster leads", func(context.Context) (bool, error) { return leader.Leads(), nil })
	before := dispatched()
	eventually("a renewal is counted", func(context.Context) (bool, error) { return dispatched() != before, nil })
}
