package integration

import (
	"regexp"
	"strings"
	"testing"

	"muster.dev/muster/test/cluster"
)

// TestUnknownPluginIsHeardOnEveryMemberAndKeepsItsBooks compiles and runs the scheduler under seats/.
func TestManualShowsTheEmbeddingThatIsCompiled(t *testing.T) {
	s := &story{t: t}
	manual := s.readFile(cluster.Root(), "docs", "embedding.md")
	for start, file := range map[string]string{"import": "test/integration/seats/main.go", "replace": "go.mod"} {
		block := regexp.MustCompile("(?s)```\\w+\n(" + start + ` \(.*?)` + "```").FindStringSubmatch(manual)
		if block == nil || !strings.Contains(s.readFile(cluster.Root(), file), block[1]) {
			t.Errorf("the block of docs/embedding.md that starts with %q is not as in %s", start, file)
		}
	}
}
