// Package manual holds the README and the manual against the product: their commands, their links and their reference tables.
package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"muster.dev/muster/test/cluster"
)

// page is a Markdown file.
type page struct {
	// path is relative to the repository.
	path  string
	lines []string
}

// block is fenced code. Its content is the page's lines from first up to end.
type block struct {
	language   string
	first, end int
	indent     string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(cluster.Root(), path))
	must(t, err)
	return string(content)
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	return page{path, strings.Split(read(t, path), "\n")}
}

// files returns the paths below some directories that have a suffix.
func files(t *testing.T, suffix string, dirs ...string) (paths []string) {
	t.Helper()
	for _, dir := range dirs {
		must(t, fs.WalkDir(os.DirFS(cluster.Root()), dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
				paths = append(paths, path)
			}
			return err
		}))
	}
	return paths
}

func allPages(t *testing.T) (pages []page) {
	t.Helper()
	for _, path := range files(t, ".md", "README.md", "docs") {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

func (p page) text() string { return strings.Join(p.lines, "\n") }

func (p page) blocks() (blocks []block) {
	var open *block
	for i, line := range p.lines {
		switch indent, language, isFence := strings.Cut(line, "```"); {
		case !isFence || strings.TrimSpace(indent) != "":
		case open == nil:
			open = &block{language: language, first: i + 1, indent: indent}
		default:
			open.end = i
			blocks, open = append(blocks, *open), nil
		}
	}
	return blocks
}

// content returns the lines of a block, without the indent of its fence.
func (p page) content(b block) (lines []string) {
	for _, line := range p.lines[b.first:b.end] {
		lines = append(lines, strings.TrimPrefix(line, b.indent))
	}
	return lines
}

// prose returns the lines with those of blocks left empty.
func (p page) prose() []string {
	lines := append([]string(nil), p.lines...)
	for _, b := range p.blocks() {
		clear(lines[b.first:b.end])
	}
	return lines
}
