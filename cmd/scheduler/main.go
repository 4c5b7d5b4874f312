// Command muster-scheduler is kube-scheduler with the Muster plugin.
package main

import (
	"os"

	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client and work queue metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // the build's metric

	"muster.dev/muster/pkg/app"
)

func main() {
	os.Exit(cli.Run(app.NewCommand()))
}
