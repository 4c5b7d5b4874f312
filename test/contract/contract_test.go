// Package contract fails when a new Kubernetes changes something that Muster
// relies on and that the compiler cannot check. Each failure says what to look at.
// After that, -update rewrites the lists in testdata.
package contract

import (
	"bytes"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

var update = flag.Bool("update", false, "rewrite the lists in testdata")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// golden compares lines with a list in testdata, and gives the advice if they differ.
func golden(t *testing.T, name string, got sets.Set[string], advice string) {
	t.Helper()
	if got.Len() == 0 {
		t.Fatalf("found nothing for %s; see where Kubernetes has moved it", name)
	}
	path := filepath.Join("testdata", name)
	if *update {
		must(t, os.WriteFile(path, []byte(strings.Join(sets.List(got), "\n")+"\n"), 0o644))
	}
	content, err := os.ReadFile(path)
	must(t, err)
	want := sets.New(strings.Split(strings.TrimSpace(string(content)), "\n")...)
	var changes string
	for _, line := range sets.List(got.SymmetricDifference(want)) {
		if got.Has(line) {
			changes += "  new:  " + line + "\n"
		} else {
			changes += "  gone: " + line + "\n"
		}
	}
	if changes != "" {
		t.Errorf("Kubernetes differs from %s:\n%s\n%s\n\nThen run: go test ./test/contract -update", path, changes, advice)
	}
}

// source parses the Go files, less the tests, of the packages that a pattern matches.
func source(t *testing.T, patterns ...string) (files []*ast.File) {
	t.Helper()
	const format = `-f={{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	// With -e and -find, a package's imports need not be dependencies of Muster.
	cmd := exec.Command("go", append([]string{"list", "-e", "-find", format}, patterns...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	paths, err := cmd.Output()
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no source of %s: %v\n%s", patterns, err, &stderr)
	}
	for path := range strings.Lines(string(paths)) {
		file, err := parser.ParseFile(token.NewFileSet(), strings.TrimSpace(path), nil, parser.SkipObjectResolution)
		must(t, err)
		files = append(files, file)
	}
	return files
}

// nodes returns all nodes of one type under the roots.
func nodes[N, Root ast.Node](roots ...Root) (found []N) {
	for _, root := range roots {
		for node := range ast.Preorder(root) {
			if n, ok := node.(N); ok {
				found = append(found, n)
			}
		}
	}
	return found
}
