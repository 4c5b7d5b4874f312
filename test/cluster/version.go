package cluster

import "fmt"

// Version is a minor release of Kubernetes. Only the API server is built from
// an older release; the controller manager and the stock scheduler emulate it.
type Version int

const (
	// V137 is the release that Muster is built on.
	V137 Version = iota
	// V134 is the oldest release that Muster supports.
	V134
	// V136 has the alpha version of native PodGroups.
	V136
)

var releases = [...]struct{ name, module string }{
	V137: {"1.37", controlPlaneModule},
	V134: {"1.34", controlPlaneModule + "-1.34"},
	V136: {"1.36", controlPlaneModule + "-1.36"},
}

// ParseVersion is the inverse of String. The empty string stands for V137.
func ParseVersion(name string) (Version, error) {
	switch name {
	case "", V137.String():
		return V137, nil
	case V134.String():
		return V134, nil
	case V136.String():
		return V136, nil
	}
	return 0, fmt.Errorf("unknown Kubernetes version %q: want %s, %s or %s", name, V137, V136, V134)
}

// String returns the release in the form "1.37".
func (v Version) String() string {
	return releases[v].name
}

func (v Version) apiServer() program {
	return program{"kube-apiserver", releases[v].module, "k8s.io/kubernetes/cmd/kube-apiserver", stamped}
}
