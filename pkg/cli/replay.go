package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"muster.dev/muster/internal/replay"
	"muster.dev/muster/pkg/app"
	"muster.dev/muster/pkg/gang"
)

const (
	maxGPUsPerNode = 1 << 20
	// estimatedJobs is of how many a replay estimates the start, at most. More would only take longer.
	estimatedJobs   = 2000
	replayGCPercent = 1000
)

var (
	replayRuntimes = []string{string(replay.Declared), string(replay.True), string(replay.None)}
	replayFormats  = []string{"csv", "json"}
)

type replayCommand struct {
	*common
	nodes                            int
	gpusPerNode                      int64
	runtimes, topology, format, plot string
	progress                         bool
}

func newReplay(s *common) *cobra.Command {
	c := &replayCommand{common: s}
	cmd := &cobra.Command{
		Use:   "replay TRACE --nodes N",
		Short: "Run the jobs of a trace through the scheduler on a virtual clock, without a cluster",
		Long: `Run the jobs of a trace through the scheduler on a virtual clock, without a cluster.

TRACE is in the Standard Workload Format, or CSV with the columns job_id,submission_time,duration,num_gpu
or job,submit,start,end,gpus. Times are in seconds. With "-" it is read from standard input.`,
		Example: `  kubectl muster replay jobs.csv --nodes 80
  kubectl muster replay jobs.swf --nodes 100 --gpus-per-node 1 --scheduler-config smallest.yaml --svg waits.svg`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one file with a trace")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.IntVar(&c.nodes, "nodes", 0, "How many nodes the cluster has.")
	flags.Int64Var(&c.gpusPerNode, "gpus-per-node", 8, "How many GPUs each node has.")
	flags.StringVar(&c.runtimes, "runtimes", string(replay.Declared), "What the scheduler is told: the user's estimate (declared), the real runtime (true), or nothing (none).")
	flags.StringVar(&c.topology, "topology", "", "A CSV file with a line for each host: its name, and then its domains from the widest to its rack.")
	flags.StringVarP(&c.format, "output", "o", "", "Output format: csv for the times of each job, or json for the report.")
	flags.StringVar(&c.plot, "svg", "", "Also draw the use of the GPUs and the waits into this file.")
	flags.BoolVar(&c.progress, "progress", printers.IsTerminal(s.rawErrOut), "Show a progress bar on standard error. By default, if that is a terminal.")
	complete(cmd, "runtimes", func(*cobra.Command) ([]string, error) { return replayRuntimes, nil })
	complete(cmd, "output", func(*cobra.Command) ([]string, error) { return replayFormats, nil })
	return cmd
}

func (c *replayCommand) options() (o replay.Options, err error) {
	c.runtimes, c.format = strings.ToLower(strings.TrimSpace(c.runtimes)), strings.ToLower(strings.TrimSpace(c.format))
	switch {
	case c.nodes < 1 || c.nodes > gang.MaxMinimum:
		return o, fmt.Errorf("--nodes must be given, from 1 to %d", gang.MaxMinimum)
	case c.gpusPerNode < 1 || c.gpusPerNode > maxGPUsPerNode:
		return o, fmt.Errorf("--gpus-per-node must be from 1 to %d", maxGPUsPerNode)
	case !slices.Contains(replayRuntimes, c.runtimes):
		return o, fmt.Errorf("--runtimes is %q; it must be one of %s", c.runtimes, strings.Join(replayRuntimes, ", "))
	case c.format != "" && !slices.Contains(replayFormats, c.format):
		return o, fmt.Errorf("--output is %q; it must be one of %s", c.format, strings.Join(replayFormats, ", "))
	}
	rules, err := app.LoadRules(c.schedulerConfig)
	if err != nil {
		return o, err
	}
	o = replay.Options{Nodes: c.nodes, GPUsPerNode: c.gpusPerNode, Runtimes: replay.Runtimes(c.runtimes), Args: *rules.Args}
	if c.format != "csv" && o.Runtimes != replay.None {
		o.Estimates = estimatedJobs
	}
	if c.progress {
		o.Progress = (&progressBar{out: c.rawErrOut}).show
	}
	if c.topology != "" {
		o.Network, err = readFile(c.In, c.topology, func(r io.Reader) (replay.Network, error) { return replay.ReadNetwork(r, c.nodes) })
	}
	return o, err
}

// readFile takes "-" for standard input.
func readFile[T any](stdin io.Reader, path string, read func(io.Reader) (T, error)) (content T, err error) {
	if path != "-" {
		data, err := os.ReadFile(path)
		if err != nil {
			return content, err
		}
		stdin = bytes.NewReader(data)
	}
	if content, err = read(stdin); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return content, err
}

func (c *replayCommand) run(ctx context.Context, path string) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	trace, err := readFile(c.In, path, replay.ReadTrace)
	if err != nil {
		return err
	}
	// A replay makes much garbage and keeps little.
	defer debug.SetGCPercent(debug.SetGCPercent(replayGCPercent))
	result, err := replay.Replay(ctx, trace.Jobs, options)
	if err != nil {
		return err
	}
	c.noteOmissions(trace, result)
	title := fmt.Sprintf("%s: %s on %s of %s", oneLine(filepath.Base(path)),
		gang.Quantify(len(result.Runs), "job"), gang.Quantify(c.nodes, "node"), gang.Quantify(int(c.gpusPerNode), "GPU"))
	if err := c.print(result, title); err != nil || c.plot == "" {
		return err
	}
	var svg bytes.Buffer
	if err := result.WriteSVG(sanitized(&svg), title); err != nil {
		return err
	}
	return os.WriteFile(c.plot, svg.Bytes(), 0o644)
}

func (c *replayCommand) noteOmissions(trace replay.Trace, result replay.Result) {
	if result.TooLarge > 0 {
		c.notef("left out %s that the cluster is too small for", gang.Quantify(result.TooLarge, "job"))
	}
	if c.format != "" {
		return
	}
	if trace.Empty > 0 {
		c.notef("left out %s without a runtime or a size", gang.Quantify(trace.Empty, "job"))
	}
	if result.Runtimes == replay.Declared && !slices.ContainsFunc(trace.Jobs, func(j replay.Job) bool { return j.Estimate > 0 }) {
		c.notef("the trace has no estimates, so no job declares a runtime; try --runtimes true")
	}
}
