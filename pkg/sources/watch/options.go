package watch

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Option changes how a resource is watched.
type Option func(*settings)

type settings struct {
	// versions are in order of preference.
	versions []version
	followed [][]string
}

type version struct {
	name    string
	upgrade func(*unstructured.Unstructured)
}

// Older reads another version where the preferred one is not served. Upgrade, if
// not nil, gives its objects the form of the preferred one.
func Older(name string, upgrade func(*unstructured.Unstructured)) Option {
	return func(s *settings) { s.versions = append(s.versions, version{name, upgrade}) }
}

// Following counts a change to a field outside the spec as a new revision.
func Following(path ...string) Option {
	return func(s *settings) { s.followed = append(s.followed, path) }
}
