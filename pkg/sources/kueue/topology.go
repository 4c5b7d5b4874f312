package kueue

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// The annotations of Kueue's topology-aware scheduling. They apply to a pod set, which is a role here.
const (
	requiredKey         = group + "/podset-required-topology"
	preferredKey        = group + "/podset-preferred-topology"
	podSetGroupKey      = group + "/podset-group-name"
	sliceTopologyKey    = group + "/podset-slice-required-topology"
	sliceSizeKey        = group + "/podset-slice-size"
	sliceConstraintsKey = group + "/podset-slice-required-topology-constraints"
	indexLabelKey       = group + "/pod-group-pod-index-label"
	indexOffsetKey      = group + "/pod-index-offset"
)

var _ sources.Ranker = (*source)(nil)

// Rank reads the label that an annotation names.
func (*source) Rank(q *sources.Query) (gang.MemberRank, bool) {
	index, known := sources.Index(q.Pod.Labels[annotation(q.Pod, indexLabelKey)])
	offset, _ := sources.Index(annotation(q.Pod, indexOffsetKey))
	return gang.MemberRank{Known: known, Index: max(index-offset, 0)}, known
}

func annotation(pod *v1.Pod, key string) string { return strings.TrimSpace(pod.Annotations[key]) }

// addTopology applies a pod set's annotations. Muster's own keys come first.
func addTopology(q *sources.Query, d *gang.Declaration) error {
	t := gang.Topology{Required: annotation(q.Pod, requiredKey), Preferred: annotation(q.Pod, preferredKey)}
	segments, err := readSlices(q, d)
	if err := cmp.Or(err, sources.CheckNodeLabel(requiredKey, t.Required), sources.CheckNodeLabel(preferredKey, t.Preferred)); err != nil {
		return err
	}
	t.Required, t.Preferred = unlessPinned(q.Pod, t.Required), unlessPinned(q.Pod, t.Preferred)
	if isOpen := func(l gang.SegmentLevel) bool { return unlessPinned(q.Pod, l.Topology) != "" }; d.Segments == (gang.Segments{}) && slices.ContainsFunc(segments.Levels[:], isOpen) {
		d.Segments = segments
	}
	q.AddRoleTopology(d, t)
	if name := annotation(q.Pod, podSetGroupKey); name != "" && t != (gang.Topology{}) && len(d.Parts) > 0 {
		d.Parts[len(d.Parts)-1].SharedDomain = name
	}
	return nil
}

// unlessPinned returns a label, or "" if the pod's domain of it is chosen already. Kueue selects by the
// hostname, or else by every level of its tree.
func unlessPinned(pod *v1.Pod, label string) string {
	if pod.Spec.NodeSelector[v1.LabelHostname] != "" || pod.Spec.NodeSelector[label] != "" {
		return ""
	}
	return label
}

// readSlices returns slices as segments. A leader is a pod set of its own, and so in none of the workers' slices.
func readSlices(q *sources.Query, d *gang.Declaration) (gang.Segments, error) {
	label, size, constraints := annotation(q.Pod, sliceTopologyKey), annotation(q.Pod, sliceSizeKey), annotation(q.Pod, sliceConstraintsKey)
	segments := gang.Segments{WithoutLeader: true, OrByAge: true}
	var err error
	switch first := &segments.Levels[0]; {
	case label == "" && size == "" && constraints == "" || d.MemberRank.Leader:
		return gang.Segments{}, nil
	case constraints != "" && label+size != "":
		err = fmt.Errorf("%s excludes %s and %s", sliceConstraintsKey, sliceTopologyKey, sliceSizeKey)
	case constraints != "":
		err = parseConstraints(constraints, &segments)
	case label == "":
		err = fmt.Errorf("%s is %.63q, but %s is not set", sliceSizeKey, size, sliceTopologyKey)
	case size == "" && d.MemberRank.JobSize > 0: // In a JobSet, each Job is then a slice.
		first.Size, first.Topology, err = d.MemberRank.JobSize, label, sources.CheckNodeLabel(sliceTopologyKey, label)
	default:
		first.Size, err = sources.ParseNumber(sliceSizeKey, size, 1)
		first.Topology, err = label, cmp.Or(err, sources.CheckNodeLabel(sliceTopologyKey, label))
	}
	return segments, err
}

func parseConstraints(text string, segments *gang.Segments) error {
	var levels []struct {
		Topology string `json:"topology"`
		Size     int    `json:"size"`
	}
	if err := json.Unmarshal([]byte(text), &levels); err != nil || len(levels) == 0 || len(levels) > gang.MaxSegmentLevels {
		return fmt.Errorf(`%s is %.63q; it must be a JSON list of 1 to %d entries such as {"topology": "example.com/rack", "size": 16}`,
			sliceConstraintsKey, text, gang.MaxSegmentLevels)
	}
	for i, level := range levels {
		if level.Size < 1 || level.Size > gang.MaxMinimum || i > 0 && levels[i-1].Size%level.Size != 0 {
			return fmt.Errorf("%s has the size %d; each must be from 1 to %d, and divide the one before", sliceConstraintsKey, level.Size, gang.MaxMinimum)
		}
		if err := sources.CheckNodeLabel("a topology in "+sliceConstraintsKey, level.Topology); err != nil {
			return err
		}
		segments.Levels[i] = gang.SegmentLevel{Size: level.Size, Topology: level.Topology}
	}
	return nil
}
