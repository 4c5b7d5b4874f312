// Package wiring tests package coordinator with the real what-if. Most scenarios must give
// the same output twice: with the coordinator making room itself, as in the scheduler, and
// with a separate arbiter, as in a program that uses only the released API.
//
// Each file in testdata is a scenario on a virtual clock. A step is one or more
// commands, a line of dashes, and what those commands have changed. The commands
// are listed in commands_test.go, and the output in output_test.go. To accept
// new output, run
//
//	go test ./test/wiring -rewrite
package wiring

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/datadriven"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"muster.dev/muster/pkg/apis/config"
	argsv1 "muster.dev/muster/pkg/apis/config/v1"
)

const (
	// commandTime passes after each command, so that no outcome depends on how changes are batched.
	commandTime = 10 * time.Millisecond
	// reportTime passes after each step, for the status writer.
	reportTime = 100 * time.Millisecond
)

func TestMain(m *testing.M) {
	// The default handlers log the refusals that scenarios cause, and keep a time across virtual clocks.
	utilruntime.ErrorHandlers = nil
	os.Exit(m.Run())
}

// Outside testdata/both, a scenario calls the arbiter, or shows a preemptor's holds during
// its start. The coordinator keeps those, and an arbiter sets them aside.
func TestScenarios(t *testing.T) {
	t.Run("coordinator", func(t *testing.T) {
		runScenarios(t, "testdata/both", false)
		runScenarios(t, "testdata/coordinator", false)
	})
	t.Run("arbiter", func(t *testing.T) {
		runScenarios(t, "testdata/both", true)
		runScenarios(t, "testdata/arbiter", true)
	})
}

func runScenarios(t *testing.T, dir string, withArbiter bool) {
	datadriven.Walk(t, dir, func(t *testing.T, path string) {
		// A kube-scheduler listens for signals, which cannot be done on a virtual clock.
		plugins := newPlugins(t)
		synctest.Test(t, func(t *testing.T) {
			var h *harness
			datadriven.RunTestAny(withoutLog{t}, path, func(_ testing.TB, step *datadriven.TestData) string {
				switch {
				case h == nil && step.Cmd == "config":
					h = newHarness(t, plugins, parseArgs(t, step.Input), withArbiter)
					return ""
				case h == nil:
					h = newHarness(t, plugins, parseArgs(t, ""), withArbiter)
				}
				return h.runStep(step)
			})
		})
	})
}

// withoutLog drops the line that datadriven logs for every ten seconds of virtual time.
type withoutLog struct{ testing.TB }

func (withoutLog) Logf(string, ...any) {}

// parseArgs reads MusterArgs from the YAML of a config step, which can only be the first.
func parseArgs(t *testing.T, text string) *config.MusterArgs {
	var written argsv1.MusterArgs
	if err := yaml.UnmarshalStrict([]byte(text), &written); err != nil {
		t.Fatal(err)
	}
	args := &config.MusterArgs{}
	written.ConvertTo(args)
	return args
}

func (h *harness) runStep(step *datadriven.TestData) string {
	for line := range strings.Lines(step.String()) {
		c := parseCommand(h.t, step.Pos, line)
		run := commands[c.verb]
		if run == nil {
			c.fatalf("unknown command")
		}
		run(h, c)
		if len(c.options) > 0 {
			c.fatalf("unknown options %v", c.options)
		}
		h.pass(commandTime)
	}
	h.pass(reportTime)
	return h.changes()
}

// command is a verb, names, and options of the form key=value. Reading an option removes it.
type command struct {
	t        *testing.T
	position string
	verb     string
	names    []string
	options  map[string]string
}

func parseCommand(t *testing.T, position, line string) *command {
	words := strings.Fields(line)
	if len(words) == 0 {
		t.Fatalf("%s: the step has an empty line", position)
	}
	c := &command{t: t, position: position, verb: words[0], options: map[string]string{}}
	c.names = slices.DeleteFunc(words[1:], func(word string) bool {
		key, value, isOption := strings.Cut(word, "=")
		if isOption {
			c.options[key] = value
		}
		return isOption
	})
	return c
}

func (c *command) fatalf(format string, args ...any) {
	c.t.Helper()
	c.t.Fatalf("%s: %s: "+format, append([]any{c.position, c.verb}, args...)...)
}

func (c *command) name() string {
	if len(c.names) != 1 {
		c.fatalf("want one name, got %v", c.names)
	}
	return c.names[0]
}

func (c *command) text(key string) string {
	defer delete(c.options, key)
	return c.options[key]
}

func (c *command) list(key string) []string {
	return strings.FieldsFunc(c.text(key), func(r rune) bool { return r == ',' })
}

func (c *command) number(key string, otherwise int) int {
	text := c.text(key)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		c.fatalf("%v", err)
	}
	return n
}

// duration takes an empty text for zero.
func (c *command) duration(text string) time.Duration {
	if text == "" {
		return 0
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		c.fatalf("%v", err)
	}
	return d
}
