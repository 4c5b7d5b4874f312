// Command kubectl-muster is the kubectl plugin that shows gangs, and why they wait.
package main

import (
	"context"
	"net/http"
	"os"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the credentials that kubectl takes

	"muster.dev/muster/pkg/cli"
)

func main() {
	pflag.CommandLine = pflag.NewFlagSet("", pflag.ExitOnError) // Drops the flags that the scheduler's packages register.
	http.DefaultClient.Timeout = time.Minute                    // It fetches a manifest that is given as a URL.
	os.Exit(cli.Run(context.Background(), os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
