package diagnose

import (
	"testing"

	"muster.dev/muster/pkg/gang"
)

func TestOnlyAWellFormedReferenceToAWorkloadIsRead(t *testing.T) {
	for owner, want := range map[gang.Ref]bool{
		{APIVersion: "example.com/v1", Kind: "Run", Name: "a"}:       true,
		{APIVersion: "v1", Kind: "ReplicationController", Name: "a"}: true,
		{APIVersion: "v1", Kind: "Secret", Name: "a"}:                false,
		{APIVersion: "v1", Kind: "Pod", Name: "a"}:                   false,
		{APIVersion: "../v1", Kind: "Run", Name: "a"}:                false,
		{APIVersion: "example.com/..", Kind: "Run", Name: "a"}:       false,
		{APIVersion: "example.com/v1", Kind: "Run", Name: "a/b"}:     false,
	} {
		if _, got := versionOf(owner); got != want {
			t.Errorf("%+v is read: %v", owner, got)
		}
	}
}
