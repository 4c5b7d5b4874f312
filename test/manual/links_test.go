package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/test/cluster"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9 _-]`)
	pagePath    = regexp.MustCompile(`\bdocs/[a-zA-Z0-9/-]+\.md(#[a-z0-9-]+)?`)
	makeCommand = regexp.MustCompile("(?m)(?:^|`)make ([a-z][a-z0-9.-]*)")
)

// anchors returns those of the headings, as GitHub makes them.
func (p page) anchors() sets.Set[string] {
	anchors := sets.New[string]()
	for _, line := range p.prose() {
		if match := heading.FindStringSubmatch(line); match != nil {
			anchors.Insert(strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
		}
	}
	return anchors
}

// links returns the targets within the repository, as paths from its root with any anchor.
func (p page) links() (targets []string) {
	for _, match := range link.FindAllStringSubmatch(strings.Join(p.prose(), "\n"), -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			targets = append(targets, p.path+target)
		case !strings.Contains(target, "://"):
			targets = append(targets, filepath.Join(filepath.Dir(p.path), target))
		}
	}
	return targets
}

func expectTarget(t *testing.T, from, target string) {
	t.Helper()
	path, anchor, hasAnchor := strings.Cut(target, "#")
	if _, err := os.Stat(filepath.Join(cluster.Root(), path)); err != nil {
		t.Errorf("%s refers to %s, which does not exist", from, path)
	} else if hasAnchor && !readPage(t, path).anchors().Has(anchor) {
		t.Errorf("%s refers to %s, which is no heading", from, target)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, p := range allPages(t) {
		for _, target := range p.links() {
			expectTarget(t, p.path, target)
		}
	}
}

func TestPagesThatTheCodeNamesExist(t *testing.T) {
	for _, path := range slices.Concat(files(t, ".go", "cmd", "pkg", "internal", "test"), files(t, "", "manifests", "Makefile", ".golangci.yml")) {
		for _, target := range pagePath.FindAllString(read(t, path), -1) {
			expectTarget(t, path, target)
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	listed := sets.New(readPage(t, index).links()...).Insert(index, "README.md")
	for _, p := range allPages(t) {
		if !listed.Has(p.path) {
			t.Errorf("%s does not list %s", index, p.path)
		}
	}
}

func TestMakeHasTheTargetsThatPagesName(t *testing.T) {
	makefile := read(t, "Makefile")
	for _, p := range allPages(t) {
		// A line of prose may begin with the verb.
		code := "text " + strings.Join(p.prose(), " ")
		for _, b := range p.blocks() {
			code += "\n" + strings.Join(p.content(b), "\n")
		}
		for _, match := range makeCommand.FindAllStringSubmatch(code, -1) {
			if !strings.Contains(makefile, "\n"+match[1]+":") {
				t.Errorf("%s says \"make %s\", which is no target", p.path, match[1])
			}
		}
	}
}

// A YAML block that begins with a comment such as "# manifests/examples/job.yaml" quotes that file.
func TestQuotedFilesAreQuotedTruly(t *testing.T) {
	for _, p := range allPages(t) {
		for _, b := range p.blocks() {
			lines := p.content(b)
			if b.language != "yaml" || len(lines) == 0 || !strings.HasPrefix(lines[0], "# manifests/") {
				continue
			}
			if path := strings.TrimPrefix(lines[0], "# "); !strings.Contains(read(t, path), strings.Join(lines[1:], "\n")) {
				t.Errorf("%s:%d differs from %s", p.path, b.first, path)
			}
		}
	}
}
