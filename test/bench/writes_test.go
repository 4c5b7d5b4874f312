package main

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOnlyTheSchedulersWritesCount(t *testing.T) {
	series := func(code int, verb, group, resource, subresource, value string) string {
		return fmt.Sprintf(`apiserver_request_total{code="%d",component="apiserver",dry_run="",group=%q,resource=%q,scope="resource",subresource=%q,verb=%q,version="v1"} %s`+"\n",
			code, group, resource, subresource, verb, value)
	}
	got, err := parseWrites("# TYPE apiserver_request_total counter\n" +
		series(201, "POST", "", "pods", "binding", "3000") +
		series(409, "POST", "", "pods", "binding", "2") +
		series(201, "POST", "events.k8s.io", "events", "", "1.2e+06") +
		series(200, "APPLY", "scheduling.k8s.io", "podgroups", "status", "5") +
		series(200, "GET", "scheduling.k8s.io", "podgroups", "", "5") +
		series(201, "POST", "", "pods", "", "3000") +
		series(200, "DELETE", "", "pods", "", "16") +
		series(201, "POST", "authentication.k8s.io", "tokenreviews", "", "1"))
	if err != nil {
		t.Fatal(err)
	}
	want := writes{"POST pods/binding": 3002, "POST events": 1200000, "APPLY podgroups/status": 5, podDeletions: 16}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
