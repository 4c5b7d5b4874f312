// Playground keeps the demo's cluster running until it is interrupted, with a
// kubectl, its plugin and a kubeconfig in bin/.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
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

That PATH has kubectl and its plugin, "kubectl muster". Try:

  kubectl muster nodes
  kubectl apply -f manifests/examples/topology.yaml -f manifests/examples/job.yaml
  kubectl muster fit -f manifests/examples/statefulset.yaml
  kubectl apply -f manifests/examples/statefulset.yaml
  kubectl muster get
  kubectl muster why shards

No container really runs. A pod stays Running until it is deleted, or until the
time in its annotation, such as "%[3]s: 30s", has passed.

The logs are in %[4]s. Ctrl-C stops the cluster and removes them.
`

func main() {
	dra := flag.Bool("dra", false, "Have the nodes publish their GPUs through DRA, as manifests/examples/devices.yaml needs.")
	flag.Parse()
	if err := run(*dra); err != nil {
		fmt.Fprintln(os.Stderr, "playground:", err)
		os.Exit(1)
	}
}

func run(dra bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	c, err := democluster.Start(ctx, os.Stderr, dra)
	if err != nil {
		return err
	}
	defer c.Stop()

	kubectl, err := c.KubectlPath(ctx)
	if err != nil {
		return err
	}
	if err := link(kubectl, filepath.Join(cluster.Root(), "bin", "kubectl")); err != nil {
		return err
	}
	kubeconfig := filepath.Join(cluster.Root(), "bin", "playground.kubeconfig")
	if err := link(c.Kubeconfig, kubeconfig); err != nil {
		return err
	}
	description, err := democluster.Describe(c)
	if err != nil {
		return err
	}
	fmt.Printf(instructions, description, cluster.Root(), cluster.RunTimeAnnotation, c.Dir)

	<-ctx.Done()
	return unlink(kubeconfig)
}

// link makes path a symbolic link to target, in place of one from an earlier run.
func link(target, path string) error {
	if err := unlink(path); err != nil {
		return err
	}
	return os.Symlink(target, path)
}

func unlink(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
