package release

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"k8s.io/component-base/metrics/legacyregistry"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/status"
)

// serveReadings adds what only a leader serves. A process can do that once.
var serveReadings = sync.OnceValue((&status.Readings{
	CountGangs: func() map[status.GangLabels]int { return map[status.GangLabels]int{} },
	Holds:      func() map[contention.Purpose]int { return nil },
	HeldIdle: func() map[holds.Use]float64 {
		return map[holds.Use]float64{{Purpose: "reservation", Resource: "cpu"}: 1}
	},
	Parked: func() int { return 0 },
}).Serve)

func TestMetricsKeepTheirNamesTypesAndLabels(t *testing.T) {
	must(t, serveReadings())
	families, err := legacyregistry.DefaultGatherer.Gather()
	must(t, err)
	present := facts{}
	for _, family := range families {
		name := family.GetName()
		if !strings.HasPrefix(name, "muster_") {
			continue
		}
		present.Insert(name + " is a " + strings.ToLower(family.GetType().String()))
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				present.Insert(name + " has the label " + label.GetName())
				if label.GetValue() != "" {
					present.Insert(fmt.Sprintf("%s has %s=%q", name, label.GetName(), label.GetValue()))
				}
			}
		}
	}
	keeps(t, "metrics.txt", present)

	// An integration test compares this page with what a real leader serves.
	documented := facts{}.Insert(regexp.MustCompile(`muster_\w+`).FindAllString(string(read(t, "../../docs/reference/metrics.md")), -1)...)
	for _, fact := range released(t, "metrics.txt", present) {
		if name, _, isType := strings.Cut(fact, " is a "); isType && !documented.Has(name) {
			t.Errorf("docs/reference/metrics.md lacks the released metric %s", name)
		}
	}
}
