package main

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// packages holds the source of each package, less its package clause, by directory.
type packages map[string]string

var release = packages{
	"pkg/a": `
import "iter"
const (Limit = 3; Share = 1.0 / 3; Whole = 2.0; Mark = 'x'; Fast Mode = "fast")
type Mode string
type Item struct { Name string; Next *Item; count int }
func (Item) Size() int { return 0 }
func (*Item) Grow(by int) {}
func New(names ...string) *Item { return nil }
var Default Item
type Store interface { Get(string) Item }
type Sealed interface { Open(); sealed() }
type Jar struct{}
func (Jar) Open() {}
func (Jar) sealed() {}
type Box[T any] struct { Value T }
func (b *Box[T]) Take() T { return b.Value }
type Number interface { ~int | float64 }
func Sum[N Number](...N) (n N) { return }
func All() iter.Seq[Item] { return nil }
type hidden struct { Shown int }
func Hidden() hidden { return hidden{} }`,
	"pkg/b": `
import "example.com/m/pkg/a"
type Shelf struct { a.Item; ByMode map[a.Mode][]*a.Item }
func Fill(a.Store, func(a.Item) bool) *a.Box[a.Item] { return nil }`,
	"pkg/c": `func init() {}`,
}

// moved is the release with all of pkg/a under internal/, and two types renamed.
var moved = packages{
	"internal/x": strings.NewReplacer("Item", "Entry", "hidden", "secret").Replace(release["pkg/a"]),
	"pkg/a": `
import "example.com/m/internal/x"
const (Limit = x.Limit; Share = x.Share; Whole = x.Whole; Mark = x.Mark; Fast = x.Fast)
type (Mode = x.Mode; Item = x.Entry; Store = x.Store; Sealed = x.Sealed; Jar = x.Jar; Number = x.Number)
type Box[T any] = x.Box[T]
func New(names ...string) *Item { return x.New(names...) }
var (Default x.Entry; All = x.All; Hidden = x.Hidden)
func Sum[N Number](...N) (n N) { return }`,
	"pkg/b": `
import ("example.com/m/internal/x"; "example.com/m/pkg/a")
type Shelf struct { a.Item; ByMode map[x.Mode][]*x.Entry }
func Fill(x.Store, func(x.Entry) bool) *x.Box[x.Entry] { return nil }`,
	"pkg/c": release["pkg/c"],
}

func (p packages) write(t *testing.T, dir string) {
	t.Helper()
	must(t, os.RemoveAll(dir))
	for name, source := range p {
		must(t, os.MkdirAll(filepath.Join(dir, name), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name, "source.go"), []byte("package "+filepath.Base(name)+"\n"+source+"\n"), 0o644))
	}
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/m\n\ngo 1.26.0\n"), 0o644))
}

// with replaces text wherever it occurs.
func (p packages) with(t *testing.T, old, replacement string) packages {
	t.Helper()
	changed := packages{}
	for name, source := range p {
		changed[name] = strings.ReplaceAll(source, old, replacement)
	}
	if maps.Equal(p, changed) {
		t.Fatalf("no package has %q", old)
	}
	return changed
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// recorded returns a function that checks a version against the given one, and wants a break
// that has the given words, or none if they are empty. All versions share a directory, and so Go's cache.
func recorded(t *testing.T, p packages) func(_ *testing.T, _ packages, want string) {
	t.Helper()
	moduleDir, recordDir := filepath.Join(t.TempDir(), "module"), filepath.Join(t.TempDir(), "record")
	p.write(t, moduleDir)
	must(t, run(moduleDir, recordDir, true))
	return func(t *testing.T, p packages, want string) {
		t.Helper()
		p.write(t, moduleDir)
		breaks, err := check(moduleDir, recordDir)
		must(t, err)
		if got := strings.Join(breaks, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("want %q, got:\n%s", want, got)
		}
	}
}

func TestMoveBehindAliasesIsCompatible(t *testing.T) {
	recorded(t, release)(t, moved, "")
	recorded(t, moved)(t, moved.with(t, "Entry", "Thing"), "")
}

func TestChangesAreJudgedTheSameInPlaceAndAfterAMove(t *testing.T) {
	expect := recorded(t, release)
	for name, c := range map[string]struct{ old, replacement, want string }{
		"field added":              {"count int", "count int; More bool", ""},
		"private field renamed":    {"count int", "total int64", ""},
		"parameter renamed":        {"by int", "n int", ""},
		"field removed":            {"Name string;", "", "pkg/a.Item.Name: removed"},
		"field changed":            {"Name string;", "Name []byte;", "pkg/a.Item.Name: changed"},
		"method removed":           {"Size()", "Len()", "pkg/a.Item.Size: removed"},
		"method changed":           {"by int", "by int64", "Grow: changed"},
		"function removed":         {"New(", "Make(", "pkg/a.New: removed"},
		"interface method added":   {"Get(string)", "Put(); Get(string)", "Store.Put: added"},
		"interface method removed": {"Get(string)", "Find(string)", "Store.Get: removed"},
		"no longer comparable":     {"count int", "count []int", "pkg/a.Item: old is comparable, new is not"},
		"constant changed":         {"Limit = 3", "Limit = 4", "pkg/a.Limit: value changed"},
		"fraction changed":         {"1.0 / 3", "0.333333", "pkg/a.Share: value changed"},
		"typed constant changed":   {`"fast"`, `"quick"`, "pkg/a.Fast: value changed"},
		"generic method changed":   {"Take() T", "Take(int) T", "Take: changed"},
		"constraint narrowed":      {"~int | float64", "int | float64", "Type set: changed"},
		"type argument changed":    {"iter.Seq[", "iter.Seq[*", "pkg/a.All: changed"},
		"private type's field":     {"Shown int", "shown int", "Shown: removed"},
		"no longer implements":     {"func (Jar) sealed() {}", "", "pkg/a.Jar: no longer implements pkg/a.Sealed"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, release.with(t, c.old, c.replacement), c.want)
			expect(t, moved.with(t, c.old, c.replacement), c.want)
		})
	}
}

func TestFaultyMovesBreak(t *testing.T) {
	expect := recorded(t, release)
	for name, c := range map[string]struct{ old, replacement, want string }{
		"alias forgotten":        {"Store = x.Store;", "", "pkg/a.Store: removed"},
		"copy and not an alias":  {"Store = x.Store;", "Store x.Store;", "pkg/b.Fill: changed"},
		"alias of another type":  {"Mode = x.Mode;", "Mode = string;", "pkg/b.Shelf.ByMode: changed"},
		"embedded field renamed": {"{ a.Item;", "{ x.Entry; _ a.Mode;", "pkg/b.Shelf.Item: removed"},
		"alias takes fewer":      {"Box[T any] =", "Box[T comparable] =", "pkg/a.Box: changed"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, moved.with(t, c.old, c.replacement), c.want) })
	}
	without := maps.Clone(release)
	delete(without, "pkg/c")
	expect(t, without, "pkg/c: removed")
}

func TestAnEmptyRecordDoesNotPass(t *testing.T) {
	if _, err := check(".", t.TempDir()); err == nil || !strings.Contains(err.Error(), "holds no record") {
		t.Errorf("got %v", err)
	}
}

func TestWriteLeavesOtherFilesAlone(t *testing.T) {
	notes := filepath.Join(t.TempDir(), "notes.txt")
	must(t, os.WriteFile(notes, []byte("Not a record."), 0o644))
	if clearRecord(filepath.Dir(notes)) == nil {
		t.Error("a directory of other files was taken for a record")
	}
	_, err := os.Stat(notes)
	must(t, err)
}
