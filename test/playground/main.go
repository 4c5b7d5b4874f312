// Playground keeps a simulated cluster running until it is interrupted, with
// kubectl, its plugin, helm and a kubeconfig in bin/.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"muster.dev/muster/test/cluster"
	"muster.dev/muster/test/demo/democluster"
)

const instructions = `
%[1]s
Muster and the stock scheduler are running. In another terminal:

  cd %[2]q
  export KUBECONFIG="$PWD/bin/playground.kubeconfig" PATH="$PWD/bin:$PATH"

That PATH has kubectl, its plugin "kubectl muster", and helm. Try:

%[3]s
No container really runs. A pod stays Running until it is deleted, or until the
time in its annotation, such as "%[4]s: 30s", has passed.
Muster has its default settings until you install the chart, and then restarts
with the chart's.

The logs are in %[5]s. Ctrl-C stops the cluster and removes them.
`

const firstSteps = `  kubectl muster nodes
  kubectl apply -f manifests/examples/topology.yaml -f manifests/examples/job.yaml
  kubectl muster fit -f manifests/examples/statefulset.yaml
  kubectl apply -f manifests/examples/statefulset.yaml
  kubectl muster get
  kubectl muster why shards
`

const firstStepsOnTheFleet = `  kubectl muster nodes
  kubectl muster get -A
  kubectl muster top

docs/tutorial.md goes on from here.
`

func main() {
	options := democluster.Options{Progress: os.Stderr}
	flag.BoolVar(&options.Fleet, "fleet", false, "Start the cluster of the manual: 64 GPUs in 4 racks, two teams with running work, and the kinds of the operators.")
	flag.BoolVar(&options.DRA, "dra", false, "Have the nodes publish their GPUs through DRA, as manifests/examples/devices.yaml needs.")
	flag.Parse()
	options.Operators = options.Fleet
	if err := run(options); err != nil {
		fmt.Fprintln(os.Stderr, "playground:", err)
		os.Exit(1)
	}
}

func run(options democluster.Options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	c, err := democluster.Start(ctx, options)
	if err != nil {
		return err
	}
	defer c.Stop()

	bin := filepath.Join(cluster.Root(), "bin")
	if err := c.LinkPrograms(ctx, bin); err != nil {
		return err
	}
	kubeconfig := filepath.Join(bin, "playground.kubeconfig")
	if err := democluster.Link(c.Kubeconfig, kubeconfig); err != nil {
		return err
	}
	description, err := c.Describe()
	if err != nil {
		return err
	}
	steps := firstSteps
	if options.Fleet {
		steps = firstStepsOnTheFleet
	}
	fmt.Printf(instructions, description, cluster.Root(), steps, cluster.RunTimeAnnotation, c.Dir)

	<-ctx.Done()
	return os.Remove(kubeconfig)
}
