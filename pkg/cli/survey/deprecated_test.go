package survey

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"muster.dev/muster/internal/cli/readonly"
	"muster.dev/muster/pkg/app"
)

func TestDeprecatedNamesWork(t *testing.T) {
	// The API server has one pending pod, and serves nothing else.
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
	cluster, err := Open(t.Context(), &rest.Config{Host: server.URL, QPS: -1}, rules, readonly.Options{})
	if err != nil {
		t.Fatal(err)
	}
	census := cluster.Count(cluster.Pods())
	g := census.Of(census.Pods[0])
	if g.Handle() != "solo" || Mention(g.ID, "b") != "pod/solo in a" || g.State() != Waiting || ByRank(g, g) != 0 {
		t.Errorf("got gang %s, %s, which is %s", g.Handle(), Mention(g.ID, "b"), g.State())
	}
	if seeker := g.Seeker(g.Pods); seeker.Gang != g.ID {
		t.Errorf("got %+v for gang %s", seeker, g.ID)
	}
	if !census.Residents(census.Pods)[0].Ours {
		t.Error("the pod is not Muster's")
	}
}
