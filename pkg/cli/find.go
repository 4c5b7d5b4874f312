package cli

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/internal/cli/snapshot"
)

// target is what NAME or KIND/NAME stands for. An empty kind matches any.
type target struct{ kind, name string }

// notFound is the error for a target without pods.
type notFound struct {
	target
	arg, namespace string
}

func (e notFound) Error() string {
	return fmt.Sprintf("no gang, pod or owner of pods is named %q in %s", e.arg, scope(e.namespace))
}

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
			kind, found = known.Kind, gangSet.Find(namespace, known.Kind, name)
		}
	}
	if len(found) == 0 {
		return nil, notFound{target{kind, name}, arg, namespace}
	}
	return found, nil
}

func scope(namespace string) string {
	if namespace == "" {
		return "any namespace"
	}
	return "namespace " + namespace
}
