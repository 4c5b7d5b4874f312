package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/duration"

	"muster.dev/muster/pkg/gang"
)

// sanitized replaces control characters, so that what others have written in annotations or Events cannot drive the terminal.
func sanitized(w io.Writer) io.Writer {
	return transform.NewWriter(w, runes.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}))
}

// oneLine keeps what others have written from adding lines or columns to the output.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

const labelWidth, screenWidth = 13, 100

// field prints paragraphs beside a label, and nothing if there are none.
func field(w io.Writer, label string, paragraphs ...string) {
	label += ":"
	for _, paragraph := range paragraphs {
		line, indent := "", ""
		flush := func() {
			fmt.Fprintf(w, "%-*s%s%s\n", labelWidth, label, indent, line)
			label, line = "", ""
			if len(paragraphs) > 1 { // A hanging indent tells them apart.
				indent = "  "
			}
		}
		for word := range strings.FieldsSeq(paragraph) {
			if line != "" && labelWidth+len(indent)+utf8.RuneCountInString(line+word) >= screenWidth {
				flush()
			}
			line = strings.TrimPrefix(line+" "+word, " ")
		}
		if line != "" {
			flush()
		}
	}
}

func age(since time.Time) string { return duration.HumanDuration(max(time.Since(since), 0)) }

func until(t time.Time) string { return duration.HumanDuration(max(time.Until(t), 0)) }

// sentence makes one of a clause, unless that is empty.
func sentence(clause string) string {
	if clause == "" {
		return ""
	}
	return strings.ToUpper(clause[:1]) + clause[1:] + "."
}

// mostFirst returns the keys by falling count, and then by name.
func mostFirst[N int | float64](counts map[string]N) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

// inPods returns items such as "gpu-1 (4 pods)", the largest first.
func inPods(counts map[string]int) []string {
	items := mostFirst(counts)
	for i, name := range items {
		items[i] = fmt.Sprintf("%s (%s)", name, gang.Quantify(counts[name], "pod"))
	}
	return items
}
