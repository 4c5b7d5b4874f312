package integration

import "testing"

func TestGangThatShrinksBelowItsMinimumSaysSoUntilThatIsCorrected(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=2")
	s.coschedulingGroup("ray", 4)
	ray := s.pods("ray", 4, inCoschedulingGroup("ray"))
	ray.waits(4, "Unschedulable")
	s.remove("ray-2", "ray-3")
	ray.waits(2, "MembersMissing", "only 2 of 4 pods exist")
	s.coschedulingGroup("ray", 2)
	ray.runs(2)
}
