package lens

import (
	"net/http"
	"net/http/httptest"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestDeprecatedNamesWork(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer server.Close()
	l := New(Options{}, func(err error) { t.Error(err) })
	client := kubernetes.NewForConfigOrDie(l.Required(&rest.Config{Host: server.URL}))
	if _, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Fatalf("a refused list does not look empty: %v", err)
	}
	if gap := l.Gaps()[v1.Resource("nodes")]; gap == (Gap{}) {
		t.Error("the refusal was not recorded")
	}
}
