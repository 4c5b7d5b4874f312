// Prebuild fills the cache of control plane programs, showing the progress
// that "go test" would hide.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"muster.dev/muster/test/cluster"
)

func main() {
	version := cluster.V137
	flag.Func("kubernetes", "the `release` of the API server (default "+version.String()+")", func(name string) (err error) {
		version, err = cluster.ParseVersion(name)
		return err
	})
	flag.Parse()

	if err := cluster.Build(context.Background(), version, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "prebuild:", err)
		os.Exit(1)
	}
}
