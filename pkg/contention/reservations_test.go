package contention

import (
	"testing"
	"time"

	"muster.dev/muster/pkg/gang"
)

func newReservations(limit int) *Reservations {
	return &Reservations{After: 5 * time.Minute, Patience: 30 * time.Minute, Limit: limit}
}

func TestReservationsAdmit(t *testing.T) {
	for name, tc := range map[string]struct {
		limit int
		gang  string
		rank  gang.Rank
		want  bool
	}{
		"too early":              {3, "new", rank(0, -4), false},
		"due":                    {3, "new", rank(0, -5), true},
		"no place":               {2, "new", rank(0, -5), false},
		"before the last":        {2, "new", rank(0, -15), true},
		"of higher priority":     {2, "new", rank(1, -5), true},
		"higher, but too early":  {2, "new", rank(1, -4), false},
		"one that has its place": {2, "b", rank(0, -10), true},
	} {
		b := newReservations(tc.limit)
		b.Record(id("a"), rank(0, -20), Forecast{}, now)
		b.Record(id("b"), rank(0, -10), Forecast{}, now)
		if got := b.Admits(id(tc.gang), tc.rank, now); got != tc.want {
			t.Errorf("%s: admitted is %v, want %v", name, got, tc.want)
		}
	}
	if newReservations(0).Admits(id("a"), rank(0, -99), now) {
		t.Error("a gang is admitted with a limit of 0")
	}
}

func TestReservationsDisplaceTheLast(t *testing.T) {
	// The order of a map's keys must not decide between equals.
	for range 20 {
		b, namesake := newReservations(3), id("same")
		namesake.Namespace = "other"
		b.Record(id("same"), rank(0, -10), Forecast{}, now)
		b.Record(namesake, rank(0, -10), Forecast{}, now)
		b.Record(id("old"), rank(0, -20), Forecast{}, now)
		if displaced, ok := b.Record(id("old"), rank(0, -20), Forecast{}, now); ok {
			t.Fatalf("a renewal displaces %v", displaced)
		}
		if displaced, ok := b.Record(id("older"), rank(0, -30), Forecast{}, now); !ok || displaced != namesake || b.Len() != 3 {
			t.Fatalf("displaced %#v (%v), leaving %d; want %#v, leaving 3", displaced, ok, b.Len(), namesake)
		}
	}
}

func TestReservationExpiresAndComesBack(t *testing.T) {
	b, a, r := newReservations(1), id("a"), rank(0, -5)
	for _, step := range []struct {
		minute  int
		lacking float64
		expiry  int
	}{{0, 4, 30}, {10, 4, 30}, {20, 3, 50}, {25, 5, 50}} {
		b.Record(a, r, Forecast{Lacking: step.lacking}, in(step.minute))
		if got, _ := b.Expiry(a); got != in(step.expiry) {
			t.Errorf("at minute %d the expiry is %v, want %v", step.minute, got, in(step.expiry))
		}
	}
	if b.Expire(a, in(49)) || !b.Expire(a, in(50)) || b.Expire(a, in(51)) || b.Len() != 0 {
		t.Error("the reservation does not end once, at its expiry")
	}
	if b.Due(a, r) != in(55) || b.Admits(a, r, in(54)) || !b.Admits(a, r, in(55)) {
		t.Errorf("the gang comes back at %v, want %v", b.Due(a, r), in(55))
	}
	b.Record(a, r, Forecast{Lacking: 9}, in(55))
	if got, _ := b.Expiry(a); got != in(85) {
		t.Errorf("the second expiry is %v, want %v", got, in(85))
	}
	b.Forget(a)
	if _, open := b.Expiry(a); open || b.Due(a, r) != now {
		t.Error("a gang is remembered after Forget")
	}
}

func TestReservationWaitsForDeclaredEndsAndGrowsMorePatient(t *testing.T) {
	b, a, r := newReservations(1), id("a"), rank(0, -5)
	b.MaxPatience = 100 * time.Minute
	b.Record(a, r, Forecast{Until: in(60)}, now)
	for _, step := range []struct{ expiry, reopens int }{{90, 640}, {700, 710}, {810, 820}, {920, 930}} {
		if b.Expire(a, in(step.expiry-1)) || !b.Expire(a, in(step.expiry)) {
			t.Fatalf("the reservation does not end at minute %d", step.expiry)
		}
		b.Record(a, r, Forecast{}, in(step.reopens))
	}
}
