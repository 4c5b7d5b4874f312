package app

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"muster.dev/muster/internal/fieldtype"
	"muster.dev/muster/pkg/apis/config/scheme"
	"muster.dev/muster/pkg/apis/config/validation"
)

// checkTypes words a failure to decode for the user. It returns nil if no value of the wrong type is to blame.
func checkTypes(path *field.Path, document []byte, into runtime.Object) error {
	var fields map[string]any
	_ = utilyaml.Unmarshal(document, &fields) // The decoder has reported any syntax error.
	checker := fieldtype.Checker{Choices: func(path *field.Path) []string {
		return validation.Choices(strings.TrimPrefix(path.String(), "MusterArgs."))
	}}
	return checker.Check(path, fields, reflect.TypeOf(into))
}

// checkTypesOfArgs is checkTypes for the arguments of each plugin.
func checkTypesOfArgs(versioned *configv1.KubeSchedulerConfiguration) error {
	for _, profile := range versioned.Profiles {
		for _, plugin := range profile.PluginConfig {
			kind := configv1.SchemeGroupVersion.WithKind(plugin.Name + "Args")
			if args, unknown := scheme.Scheme.New(kind); unknown == nil {
				if err := checkTypes(field.NewPath(kind.Kind), plugin.Args.Raw, args); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
