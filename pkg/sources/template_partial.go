package sources

import v1 "k8s.io/api/core/v1"

// Partial is like Spec, for a template that its operator completes. It may lack containers, or be absent.
func (t PodTemplate) Partial() (*v1.PodTemplateSpec, error) {
	switch {
	case t.err != nil:
		return nil, t.err
	case t.spec == nil:
		return &v1.PodTemplateSpec{}, nil
	}
	return t.spec, nil
}
