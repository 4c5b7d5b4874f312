package manual

import (
	"regexp"
	"strings"
	"testing"
)

// varying matches what differs from run to run: times, UIDs, ages, and the random ends of the names of pods.
var varying = regexp.MustCompile(strings.Join([]string{
	`\d{4}-\d\d-\d\dT[\d:.]+Z`,
	`\w{3} \w{3} \d+ \d\d:\d\d:\d\d \d{4}`,
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
	`\b(\d+[dhms])+\b`,
	`-[bcdfghjklmnpqrstvwxz2456789]{5}\b`,
}, "|"))

func normalized(output string) string {
	return varying.ReplaceAllString(strings.Join(strings.Fields(output), " "), "*")
}

// matches reports whether a command has printed what a page shows. There, "..." stands for any text.
func matches(shown, printed string) bool {
	parts := strings.Split(normalized(shown), "...")
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(strings.TrimSpace(part))
	}
	return regexp.MustCompile("^" + strings.Join(parts, ".*") + "$").MatchString(normalized(printed))
}

func TestOutputMayDifferOnlyInWhatVaries(t *testing.T) {
	const shown = "train-0-x7k2p   8   5h59m   2026-01-02T03:04:05Z\n...\nend"
	for printed, want := range map[string]bool{
		"train-0-bcd24 8 6h 2027-11-12T13:14:15Z\nmore\nend\n": true,
		"train-0-bcd24 7 6h 2027-11-12T13:14:15Z\nend":         false,
		"train-1-bcd24 8 6h 2027-11-12T13:14:15Z\nend":         false,
		"train-0-bcd24 8 6h 2027-11-12T13:14:15Z\nend\nmore":   false,
	} {
		if got := matches(shown, printed); got != want {
			t.Errorf("%q matches: %t", printed, got)
		}
	}
}
