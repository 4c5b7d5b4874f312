package app

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	configv1 "k8s.io/kube-scheduler/config/v1"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/apis/config/scheme"
	"muster.dev/muster/pkg/apis/config/validation"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/builtin"
)

// DefaultName is the name of the built-in profile, and of the lease.
const DefaultName = "muster"

// At kube-scheduler's 50 requests a second, a gang of 1,000 takes 18 s to bind.
const (
	defaultQPS   = 1000
	defaultBurst = 2000
)

// loadedConfig is a configuration that is ready for the scheduler.
type loadedConfig struct {
	scheduler *schedulerconfig.KubeSchedulerConfiguration
	args      *config.MusterArgs
	sources   []sources.Factory
	// schedulerNames are the profiles that enable Muster.
	schedulerNames sets.Set[string]
}

// loadConfig reads a configuration file, or without one makes the built-in configuration.
func loadConfig(path string) (loadedConfig, error) {
	if path == "" {
		return complete(&configv1.KubeSchedulerConfiguration{})
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return loadedConfig{}, err
	}
	loaded, err := parseConfig(data)
	if err != nil {
		return loadedConfig{}, fmt.Errorf("%s: %w", path, err)
	}
	return loaded, nil
}

// parseConfig decodes without defaults, so that Muster's can come before kube-scheduler's.
func parseConfig(data []byte) (loadedConfig, error) {
	document, err := onlyDocument(data)
	if err != nil {
		return loadedConfig{}, err
	}
	object, kind, err := scheme.Codecs.UniversalDeserializer().Decode(document, nil, nil)
	if err != nil {
		return loadedConfig{}, cmp.Or(checkTypes(nil, document, &configv1.KubeSchedulerConfiguration{}), err)
	}
	versioned, ok := object.(*configv1.KubeSchedulerConfiguration)
	if !ok {
		return loadedConfig{}, fmt.Errorf("holds a %s, not a KubeSchedulerConfiguration", kind.Kind)
	}
	if err := versioned.DecodeNestedObjects(scheme.Codecs.UniversalDeserializer()); err != nil {
		return loadedConfig{}, cmp.Or(checkTypesOfArgs(versioned), err)
	}
	return complete(versioned)
}

// onlyDocument returns the one YAML document that has content. The decoder
// would read the first and silently drop the others.
func onlyDocument(data []byte) ([]byte, error) {
	var documents [][]byte
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		// The decoder reports a syntax error better than this would.
		if asJSON, _ := utilyaml.ToJSON(document); string(asJSON) != "null" {
			documents = append(documents, document)
		}
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("has %d YAML documents; it must have one, a KubeSchedulerConfiguration", len(documents))
	}
	return documents[0], nil
}

func complete(versioned *configv1.KubeSchedulerConfiguration) (loadedConfig, error) {
	// The stock default is the lease of the cluster's own scheduler.
	versioned.LeaderElection.ResourceName = cmp.Or(versioned.LeaderElection.ResourceName, DefaultName)
	versioned.ClientConnection.QPS = cmp.Or(versioned.ClientConnection.QPS, defaultQPS)
	versioned.ClientConnection.Burst = cmp.Or(versioned.ClientConnection.Burst, defaultBurst)

	loaded := loadedConfig{scheduler: &schedulerconfig.KubeSchedulerConfiguration{}, args: &config.MusterArgs{}}
	var err error
	if loaded.schedulerNames, err = arrangeProfiles(versioned); err != nil {
		return loadedConfig{}, err
	}
	args, err := shareArgs(versioned.Profiles)
	if err != nil {
		return loadedConfig{}, err
	}
	args.ConvertTo(loaded.args)
	if err := validation.ValidateMusterArgs(field.NewPath("MusterArgs"), loaded.args); err != nil {
		return loadedConfig{}, err
	}
	if loaded.sources, err = builtin.Sources(loaded.args.DisabledSources...); err != nil {
		return loadedConfig{}, fmt.Errorf("MusterArgs.disabledSources: %w", err)
	}
	if loaded.args.DefaultDisruption == config.DisruptionAll {
		loaded.sources = append(loaded.sources, sources.DisruptAll)
	}

	scheme.Scheme.Default(versioned)
	if err := scheme.Scheme.Convert(versioned, loaded.scheduler, nil); err != nil {
		return loadedConfig{}, err
	}
	loaded.scheduler.APIVersion = configv1.SchemeGroupVersion.String()
	return loaded, nil
}
