package integration

import (
	"regexp"
	"strings"
	"testing"

	"muster.dev/muster/test/cluster"
)

// The manual's code is copied from a scheduler that the test in plugin_test.go compiles and runs.
func TestManualShowsTheEmbeddingThatIsCompiled(t *testing.T) {
	f := &fixture{t: t}
	manual := f.readFile(cluster.Root(), "docs", "embedding.md")
	for start, file := range map[string]string{"import": "test/integration/podlimit/main.go", "replace": "go.mod"} {
		block := regexp.MustCompile("(?s)```\\w+\n(" + start + ` \(.*?)` + "```").FindStringSubmatch(manual)
		if block == nil || !strings.Contains(f.readFile(cluster.Root(), file), block[1]) {
			t.Errorf("the block of docs/embedding.md that starts with %q is not as in %s", start, file)
		}
	}
}
