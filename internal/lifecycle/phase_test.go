package lifecycle

import (
	"os"
	"strings"
	"testing"

	"muster.dev/muster/pkg/gang"
)

// These messages are stored in clusters, so later releases must go on reading them. Add to them, but change none.
func TestStoredMessagesShowTheActivity(t *testing.T) {
	const noRoom = `Gang "a" waits: there is no room for 2 pods at once: Insufficient cpu. `
	for _, test := range []struct {
		reason  gang.Reason
		message string
		want    Phase
	}{
		{"", "", Queued},
		{gang.NoRoom, noRoom, Waiting},
		{gang.NoRoom, noRoom + `Free room is reserved for gang "b".`, Waiting},
		{gang.NoRoom, noRoom + "Room is reserved for it as running pods end.", Reserved},
		{gang.Preempting, `Gang "a" waits: its room is held until the evicted pods in it have terminated.`, Preempting},
		{gang.NoRoom, noRoom + "Its room is held, but pods that were evicted for it are still terminating.", Preempting},
		{gang.NoRoom, noRoom + "Other pods keep taking the room that is freed for it, so it backs off before it evicts again.", BackingOff},
		{gang.NoRoom, noRoom + "It has failed to start in the room that was freed for it, so it backs off before it evicts again.", BackingOff},
		{gang.StartFailed, `Gang "a" waits: planning failed.`, BackingOff},
		{gang.Preparing, `Gang "a" waits: its pods have room, but volumes or devices are not ready for pod a-0.`, Starting},
	} {
		if got := ActivityShownBy(test.reason, test.message); got != test.want {
			t.Errorf("%s, %q shows %s, want %s", test.reason, test.message, got, test.want)
		}
	}
}

func TestTheManualExplainsEveryPhase(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, phase := range Phases {
		if !strings.Contains(string(page), "| `"+string(phase)+"` |") {
			t.Errorf("the table of phases lacks %s", phase)
		}
	}
}
