package cli

import (
	"strings"
	"testing"
)

func TestOthersTextCannotDriveTheTerminalOrForgeALine(t *testing.T) {
	var out strings.Builder
	field(sanitized(&out), "Events", "a\x1b[2Jb\u009b1m\a\u202eé\r\nState: Running")
	if want := "Events:      a\ufffd[2Jb\ufffd1m\ufffd\ufffdé State: Running\n"; out.String() != want {
		t.Errorf("printed %q, want %q", out.String(), want)
	}
}
