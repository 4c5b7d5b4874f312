package line

import (
	"testing"
	"time"

	"muster.dev/muster/internal/estimate"
)

func TestWhenAChangeIsPublished(t *testing.T) {
	at := time.Unix(1_700_000_000, 0)
	last := publication{estimate.Outlook{Place: 100, Start: at.Add(10 * time.Hour)}, at}
	for name, test := range map[string]struct {
		next  estimate.Outlook
		after time.Duration
	}{
		"none":               {last.Outlook, repeatInterval},
		"a few seconds":      {estimate.Outlook{Place: 100, Start: last.Start.Add(time.Second)}, repeatInterval},
		"one place":          {estimate.Outlook{Place: 99, Start: last.Start}, 99 * minInterval},
		"half of the places": {estimate.Outlook{Place: 50, Start: last.Start}, minInterval},
		"most of the wait":   {estimate.Outlook{Place: 100, Start: at.Add(time.Hour)}, minInterval},
		"no start any more":  {estimate.Outlook{Place: 100, Unknown: "why"}, minInterval},
	} {
		if last.isOutdatedBy(test.next, at.Add(test.after-time.Second)) || !last.isOutdatedBy(test.next, at.Add(test.after)) {
			t.Errorf("%s: it is not published after %s", name, test.after)
		}
	}
}
