package integration

import "testing"

func TestGangThatShrinksBelowItsMinimumSaysSoUntilThatIsCorrected(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=2")
	f.coschedulingGroup("ray", 4)
	ray := f.pods("ray", 4, inCoschedulingGroup("ray"))
	ray.waits(4, "Unschedulable")
	f.remove("ray-2", "ray-3")
	ray.waits(2, "MembersMissing", "only 2 of 4 pods exist")
	f.coschedulingGroup("ray", 2)
	ray.runs(2)
}
