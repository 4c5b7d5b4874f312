package release

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/component-base/logs/json/register" // As cmd/scheduler does. It adds flags.

	"muster.dev/muster/pkg/app"
	"muster.dev/muster/pkg/cli"
)

var blankImport = regexp.MustCompile(`_ "(.*?)"`)

func TestSchedulerKeepsItsFlags(t *testing.T) {
	present := facts{}
	app.NewCommand().Flags().VisitAll(func(f *pflag.Flag) {
		present.Insert(fmt.Sprintf("--%s %s, default %q", f.Name, f.Value.Type(), f.DefValue))
		if f.Shorthand != "" {
			present.Insert(fmt.Sprintf("--%s is also -%s", f.Name, f.Shorthand))
		}
	})
	// These imports add flags, values of flags, and metrics.
	for _, match := range blankImport.FindAllSubmatch(read(t, "../../cmd/scheduler/main.go"), -1) {
		present.Insert("cmd/scheduler imports " + string(match[1]))
	}
	keeps(t, "scheduler-flags.txt", present)
}

// help runs a command line with --help before its flags, so that it is parsed and not carried out.
func help(t *testing.T, words ...string) (output string, ok bool) {
	firstFlag := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") })
	if firstFlag < 0 {
		firstFlag = len(words)
	}
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	code := cli.Run(t.Context(), slices.Concat(words[:firstFlag], []string{"--help"}, words[firstFlag:]), streams)
	return out.String() + errOut.String(), code == 0
}

var (
	commandsInHelp = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	flagInHelp     = regexp.MustCompile(`(?m)^  (?:(-\w),|   ) (--[\w-]+)(?: (\w+))?(?:\[.*?\])?  `)
)

// commandLines returns a line for each flag of a command and of those below it.
func commandLines(t *testing.T, words ...string) facts {
	text, _ := help(t, words...)
	command := strings.Join(words, " ")
	lines := facts{}.Insert(command)
	for _, match := range flagInHelp.FindAllStringSubmatch(text, -1) {
		short, long, kind := match[1], match[2], match[3]
		value, known := map[string]string{"": "", "int": "=1", "duration": "=1s"}[kind]
		if !known {
			value = "=text"
		}
		lines.Insert(command + " " + long + value)
		if short != "" {
			lines.Insert(command + " " + short + value)
		}
	}
	if match := commandsInHelp.FindStringSubmatch(text); match != nil {
		for line := range strings.Lines(match[1]) {
			// Cobra adds these two to every program.
			if name := strings.Fields(line)[0]; name != "help" && name != "completion" {
				lines = lines.Union(commandLines(t, append(slices.Clone(words), name)...))
			}
		}
	}
	return lines
}

// The lines are parsed and not looked up in the help, since a flag may be hidden and still work.
func TestKubectlMusterKeepsItsCommandsAndFlags(t *testing.T) {
	// As its main does, to drop the flags that the scheduler's packages register.
	global := pflag.CommandLine
	pflag.CommandLine = pflag.NewFlagSet("", pflag.ContinueOnError)
	t.Cleanup(func() { pflag.CommandLine = global })

	for _, line := range released(t, "kubectl-flags.txt", commandLines(t, "kubectl-muster")) {
		if output, ok := help(t, strings.Fields(line)...); !ok {
			t.Errorf("a release took %q, which now says:\n%s", line, output)
		}
	}
}
