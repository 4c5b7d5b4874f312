package spark

import (
	"fmt"

	"muster.dev/muster/pkg/gang"
)

// These texts end the message of a gang that lacks pods.
const (
	recipe = " (see docs/recipes/spark.md)"

	driverAdvice = "a Spark driver makes its executors only once it runs, so put only the executors in the gang" + recipe
	// executorAdvice is for an application whose properties are not known.
	executorAdvice = "Spark may make no more: the minimum must not exceed " + instancesKey + " or, with dynamic allocation, " + minExecutorsKey +
		", nor " + maxPendingKey + recipe
)

// advice says which property keeps the driver from making a minimum's worth of executors, or "" if none does.
func (p *pods) advice(minimum gang.Minimum) string {
	needed := int(minimum)
	if minimum == gang.All {
		needed = p.all()
	}
	if needed <= p.certain {
		return ""
	}
	return fmt.Sprintf("Spark may make no more, since %s is %d; raise it to %d, or lower the minimum%s", p.certainKey, p.certain, needed, recipe)
}

// all is what a minimum of "all" stands for.
func (p *pods) all() int { return max(p.kept, 1) }
