// Package release fails if something that users of a release rely on is lost.
//
// Each list in testdata holds what has been released, one fact a line. The code
// may have more. With -record, the tests add what it has to the lists.
package release

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

var record = flag.Bool("record", false, "add what the code has now to the lists of what is released")

type facts = sets.Set[string]

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// released returns a list, and with -record first adds the present facts to it.
func released(t *testing.T, name string, present facts) []string {
	t.Helper()
	path := filepath.Join("testdata", name)
	content, err := os.ReadFile(path)
	if !*record || !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	listed := sets.New(strings.Split(string(content), "\n")...).Delete("")
	if *record {
		listed = listed.Union(present)
		must(t, os.WriteFile(path, []byte(strings.Join(sets.List(listed), "\n")+"\n"), 0o644))
	}
	if listed.Len() == 0 {
		t.Fatalf("%s is empty", path)
	}
	return sets.List(listed)
}

// keeps fails for each released fact that is not present.
func keeps(t *testing.T, name string, present facts) {
	t.Helper()
	for _, fact := range released(t, name, present) {
		if !present.Has(fact) {
			t.Errorf("testdata/%s has this from a release, but it is gone or has changed:\n%s", name, fact)
		}
	}
}

// flatten returns "path = value" for each scalar in a value's JSON. A list's elements
// go by their names and not by their places, so that others can be added.
func flatten(t *testing.T, prefix string, value any) facts {
	t.Helper()
	encoded, err := json.Marshal(value)
	must(t, err)
	decoder := json.NewDecoder(strings.NewReader(string(encoded)))
	decoder.UseNumber()
	var decoded any
	must(t, decoder.Decode(&decoded))

	found := facts{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, field := range value {
				walk(path+"."+key, field)
			}
		case []any:
			for _, element := range value {
				walk(path+"["+nameOf(element)+"]", element)
			}
		case string:
			found.Insert(fmt.Sprintf("%s = %q", path, value))
		case nil:
		default:
			found.Insert(fmt.Sprintf("%s = %v", path, value))
		}
	}
	walk(prefix, decoded)
	return found
}

func nameOf(element any) string {
	fields, _ := element.(map[string]any)
	for _, key := range []string{"name", "schedulerName"} {
		if name, ok := fields[key].(string); ok {
			return name
		}
	}
	return ""
}

// setsAll fails unless a fixture sets each path, so that the fixture grows with the list.
func setsAll(t *testing.T, fixture string, values map[string]any, paths []string) {
	t.Helper()
	for _, path := range paths {
		var value any = values
		for key := range strings.SplitSeq(path, ".") {
			fields, _ := value.(map[string]any)
			value = fields[key]
		}
		if value == nil {
			t.Errorf("%s does not set %s; give it a value that is not the default", fixture, path)
		}
	}
}
