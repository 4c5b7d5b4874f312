package cli

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/internal/cli/snapshot"
)

// find returns the gangs that NAME or KIND/NAME stands for.
func (s *common) find(gangSet *snapshot.GangSet, namespace, arg string) ([]*snapshot.Gang, error) {
	kind, name, typed := strings.Cut(arg, "/")
	if !typed {
		kind, name = "", arg
	}
	resource := schema.ParseGroupResource(strings.ToLower(kind))
	kind = resource.Resource
	if kind == "gang" || kind == "gangs" {
		kind = ""
	}
	found := gangSet.Find(namespace, kind, name)
	if len(found) == 0 && kind != "" {
		// Plurals and short names take discovery, so they are tried last.
		mapper, err := s.kube.ToRESTMapper()
		if err != nil {
			return nil, err
		}
		if known, err := mapper.KindFor(resource.WithVersion("")); err == nil {
			found = gangSet.Find(namespace, known.Kind, name)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no gang, pod or owner of pods is named %q in %s. A workload without pods has no gang yet; \"kubectl describe\" tells why it has none", arg, scope(namespace))
	}
	return found, nil
}

func scope(namespace string) string {
	if namespace == "" {
		return "any namespace"
	}
	return "namespace " + namespace
}
