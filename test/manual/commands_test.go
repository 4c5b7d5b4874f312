package manual

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"muster.dev/muster/test/cluster"
	"muster.dev/muster/test/demo/democluster"
)

var rewrite = flag.Bool("rewrite", false, "put what the commands print in the pages, where that differs")

const (
	// commandTimeout bounds one command, and also the wait until the cluster has come to what a page shows.
	commandTimeout = 45 * time.Second
	// settleTime is how long -rewrite waits for that, before it takes what there is.
	settleTime = 4 * time.Second
)

var (
	onlyReads = regexp.MustCompile(`\bkubectl( -\S+| -n \S+)* (muster|get|describe|events|auth)\b`)
	writes    = regexp.MustCompile(`\b(kubectl( -\S+| -n \S+)* (apply|create|delete|label|patch)|helm)\b`)
	// variant finds a comment such as "<!-- playground: -fleet -dra -->". A page without one runs on the fleet.
	variant = regexp.MustCompile(`<!-- playground:(.*?)-->`)
)

// command is a line of a console block that begins with "$ ", with the lines that continue it.
type command struct {
	script string
	// The page shows its output in the lines from first up to end.
	first, end int
	indent     string
}

func (p page) commands() (commands []command) {
	for _, b := range p.blocks() {
		lines := p.content(b)
		for i := 0; b.language == "console" && i < len(lines); {
			script := strings.TrimPrefix(lines[i], "$ ")
			continues := func() bool {
				return strings.HasSuffix(script, `\`) || strings.Contains(script, "<<") && !strings.HasSuffix(script, "\nEOF")
			}
			for i++; i < len(lines) && continues(); i++ {
				script += "\n" + lines[i]
			}
			c := command{script: script, first: b.first + i, indent: b.indent}
			for i < len(lines) && !strings.HasPrefix(lines[i], "$ ") {
				i++
			}
			c.end = b.first + i
			commands = append(commands, c)
		}
	}
	return commands
}

// terminal runs commands as a reader does, in a copy of the repository's root, on a playground of its own.
type terminal struct {
	dir string
	env []string
}

func openTerminal(t *testing.T, p page) terminal {
	t.Helper()
	flags := "-fleet"
	if match := variant.FindStringSubmatch(p.text()); match != nil {
		flags = match[1]
	}
	// The operators' kinds take long to install.
	options := democluster.Options{Fleet: strings.Contains(flags, "-fleet"), DRA: strings.Contains(flags, "-dra"), Progress: t.Output()}
	options.Operators = options.Fleet && slices.ContainsFunc(p.commands(), func(c command) bool { return strings.Contains(c.script, "examples/operators/") })
	c, err := democluster.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(c.Stop)

	dir, programs := t.TempDir(), t.TempDir()
	must(t, c.LinkPrograms(t.Context(), programs))
	must(t, os.Symlink(filepath.Join(cluster.Root(), "manifests"), filepath.Join(dir, "manifests")))
	path := strings.Join([]string{programs, filepath.Join(cluster.Root(), "bin"), os.Getenv("PATH")}, string(os.PathListSeparator))
	return terminal{dir, []string{"PATH=" + path, "HOME=" + dir, "KUBECONFIG=" + c.Kubeconfig}}
}

func (term terminal) run(ctx context.Context, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Dir, cmd.Env, cmd.WaitDelay = term.dir, term.env, time.Second
	output, err := cmd.CombinedOutput()
	return strings.TrimRight(string(output), "\n"), err
}

// expect runs a command, and repeats one that only reads until it prints what the page shows. A command may fail only if the page shows why.
func (term terminal) expect(ctx context.Context, script, shown string) (printed string, ok bool) {
	timeout := commandTimeout
	if *rewrite {
		timeout = settleTime
	}
	_ = wait.PollUntilContextTimeout(ctx, 300*time.Millisecond, timeout, true, func(context.Context) (bool, error) { // Its error says only that ok is false.
		var err error
		printed, err = term.run(ctx, script)
		ok = matches(shown, printed) && (err == nil || shown != "")
		return ok || !onlyReads.MatchString(script) || writes.MatchString(script), nil
	})
	return printed, ok
}

// Each page gets a new playground, on which its console blocks run in order.
func TestCommandsPrintWhatThePagesShow(t *testing.T) {
	for _, p := range allPages(t) {
		commands := p.commands()
		if len(commands) == 0 {
			continue
		}
		t.Run(strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(p.path, "docs/"), ".md"), "/", "-"), func(t *testing.T) {
			t.Parallel()
			term := openTerminal(t, p)
			var rewritten []string
			copied := 0
			for _, c := range commands {
				shown := strings.Join(p.lines[c.first:c.end], "\n")
				printed, ok := term.expect(t.Context(), c.script, shown)
				if ok {
					continue
				}
				if !*rewrite {
					t.Fatalf("%s:%d: $ %s\nThe page shows:\n%s\nIt printed:\n%s", p.path, c.first, c.script, shown, printed)
				}
				rewritten, copied = append(rewritten, p.lines[copied:c.first]...), c.end
				for line := range strings.Lines(printed) {
					rewritten = append(rewritten, strings.TrimRight(c.indent+line, " \t\n"))
				}
			}
			if copied > 0 {
				must(t, os.WriteFile(filepath.Join(cluster.Root(), p.path), []byte(strings.Join(append(rewritten, p.lines[copied:]...), "\n")), 0o644))
			}
		})
	}
}
