package v1

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestACopyIsEqualAndSharesNothing(t *testing.T) {
	original, want := &MusterArgs{}, &MusterArgs{}
	for _, args := range []*MusterArgs{original, want} {
		args.Kind = "MusterArgs"
		args.Default()
	}
	copied := original.DeepCopyObject().(*MusterArgs)
	original.PermitTimeout.Duration++
	original.PrepareTimeout.Duration++
	original.BindTimeout.Duration++
	original.Reservation.After.Duration++
	original.Reservation.Patience.Duration++
	original.Reservation.Overstay.Duration++
	*original.Reservation.Limit++
	original.Repair.After.Duration++
	if diff := cmp.Diff(want, copied); diff != "" {
		t.Errorf("the copy (-want +got):\n%s", diff)
	}
}
