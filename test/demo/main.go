// Demo submits the same Jobs to the stock scheduler and to Muster, on a real
// control plane, and shows what became of them. Every figure and quotation is
// read from the API, and it fails unless each step went as it is told.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"muster.dev/muster/test/demo/democluster"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	c, err := democluster.Start(ctx, democluster.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer c.Stop()

	description, err := c.Describe()
	if err != nil {
		return err
	}
	fmt.Printf("\n%s Each pod needs one GPU.\n", description)

	if err := underStockScheduler(ctx, c.Client); err != nil {
		return err
	}
	return underMuster(ctx, c.Client)
}
