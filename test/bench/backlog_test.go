package main

import (
	"testing"
	"time"
)

func TestStartTimesEndWithAGangsLastBinding(t *testing.T) {
	second := func(n int64) time.Time { return time.Unix(n, 0) }
	arrived := map[string]time.Time{"slow": second(1), "quick": second(8)}
	bindings := []binding{
		{gang: "slow", at: second(2)}, {gang: "slow", at: second(6)},
		{gang: "quick", at: second(9)},
		{gang: "large", at: second(11)}, {gang: "large", at: second(13)},
	}
	s, err := startTimes(bindings, arrived, second(10))
	if err != nil || s.SmallGangSeconds != 5 || s.WaitingGangSeconds != 3 {
		t.Errorf("got %+v and %v, want 5 s for the small gang and 3 s for the waiting one", s, err)
	}
	if _, err := startTimes(bindings, arrived, second(12)); err == nil {
		t.Error("a member may be bound before the last node is free")
	}
}
