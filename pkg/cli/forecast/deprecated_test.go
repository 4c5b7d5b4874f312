package forecast

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"muster.dev/muster/internal/cli/readonly"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/pkg/app"
)

func TestDeprecatedNamesWork(t *testing.T) {
	// The API server has one pending pod, and no node.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/pods" || r.URL.Query().Get("fieldSelector") == "status.phase=Succeeded" {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"items": [{"metadata": {"namespace": "a", "name": "solo", "uid": "1"}, "spec": {"schedulerName": "muster"}}]}`)
	}))
	defer server.Close()
	rules, err := app.LoadRules("")
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := snapshot.Open(t.Context(), &rest.Config{Host: server.URL, QPS: -1}, rules, readonly.Options{})
	if err != nil {
		t.Fatal(err)
	}
	gangs := cluster.GangSet(cluster.Pods())
	f, err := New(t.Context(), cluster, gangs)
	if err != nil {
		t.Fatal(err)
	}
	g := gangs.Of(gangs.Pods[0])
	if prospect, err := f.Plan(t.Context(), g); err != nil || prospect.Plan != nil || prospect.Wait.IsZero() {
		t.Errorf("got %+v and %v, want a wait", prospect, err)
	}
	if pods, held, err := f.Rivals(t.Context(), g); err != nil || len(pods)+len(held) > 0 {
		t.Errorf("got %v, %v and %v, want nothing", pods, held, err)
	}
}
