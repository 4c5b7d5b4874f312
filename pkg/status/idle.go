package status

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"muster.dev/muster/pkg/holds"
)

var heldIdle = metrics.NewDesc(subsystem+"_held_idle_resources",
	"Free room that is held for gangs, in cores, bytes or pieces, by purpose: start, executors, replacement, preemption or reservation.",
	[]string{"purpose", "resource"}, nil, metrics.ALPHA, "")

type idleCollector struct {
	metrics.BaseStableCollector
	measure func() map[holds.Use]float64
}

// ServeHeldIdle has idle held room measured at each scrape.
func ServeHeldIdle(measure func() map[holds.Use]float64) error {
	return legacyregistry.CustomRegister(&idleCollector{measure: measure})
}

func (*idleCollector) DescribeWithStability(descriptions chan<- *metrics.Desc) {
	descriptions <- heldIdle
}

func (c *idleCollector) CollectWithStability(samples chan<- metrics.Metric) {
	for use, amount := range c.measure() {
		samples <- metrics.NewLazyConstMetric(heldIdle, metrics.GaugeValue, amount, string(use.Purpose), string(use.Resource))
	}
}
