package main

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/kubernetes"
)

// writes counts requests, refused ones too, by a key such as "POST pods/binding".
type writes map[string]int

// podDeletions counts the benchmark's own as well as those of victims.
const podDeletions = "DELETE pods"

func (w writes) total() int {
	var total int
	for _, n := range w {
		total += n
	}
	return total
}

func (w writes) String() string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(w)) {
		parts = append(parts, fmt.Sprintf("%s %d", key, w[key]))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// readWrites asks the API server, where no controller runs, what the contestant
// has written. The scheduler's own metrics name no resource, count the token
// reviews that reading them causes, and cost the CPU that is being measured.
func readWrites(ctx context.Context, client kubernetes.Interface) (writes, error) {
	metrics, err := client.CoreV1().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's metrics: %w", err)
	}
	return parseWrites(string(metrics))
}

// Labels come in alphabetical order.
var requestSeries = regexp.MustCompile(`^apiserver_request_total\{.*\bgroup="(.*?)",resource="(.*?)",.*\bsubresource="(.*?)",verb="(.*?)".*\} (\S+)`)

func parseWrites(metrics string) (writes, error) {
	w := writes{}
	for line := range strings.Lines(metrics) {
		if !strings.HasPrefix(line, "apiserver_request_total{") {
			continue
		}
		match := requestSeries.FindStringSubmatch(line)
		if match == nil {
			return nil, fmt.Errorf("cannot read the metric %q", line)
		}
		group, resource, subresource, verb := match[1], match[2], match[3], match[4]
		if !isSchedulersWrite(verb, group, resource, subresource) {
			continue
		}
		n, err := strconv.ParseFloat(match[5], 64)
		if err != nil {
			return nil, fmt.Errorf("cannot read the metric %q: %w", line, err)
		}
		w[strings.TrimSuffix(verb+" "+resource+"/"+subresource, "/")] += int(n)
	}
	return w, nil
}

// isSchedulersWrite leaves out the API server's housekeeping, and what the
// benchmark itself creates.
func isSchedulersWrite(verb, group, resource, subresource string) bool {
	switch {
	case verb == "GET" || verb == "LIST" || verb == "WATCH":
		return false
	case resource == "events" || resource == "bindings" || resource == "resourceclaims":
		return true
	case resource == "pods" || resource == "nodes" || group == "scheduling.k8s.io":
		return subresource != "" || verb != "POST"
	}
	return false
}
