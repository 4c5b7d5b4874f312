package app

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/plugins/muster"
	"muster.dev/muster/pkg/sources"
)

// Rules are what a program needs to count and plan gangs as the scheduler does.
type Rules struct {
	Args           *config.MusterArgs
	Sources        []sources.Factory
	SchedulerNames sets.Set[string]
	// Profiles are those that enable Muster, less that plugin: it stands aside in a plan.
	Profiles []schedulerconfig.KubeSchedulerProfile
}

// LoadRules reads a configuration file, or without one returns the built-in rules.
func LoadRules(path string) (Rules, error) {
	loaded, err := loadConfig(path)
	if err != nil {
		return Rules{}, err
	}
	return loaded.rules(), nil
}

// ParseRules is like LoadRules, for the content of a file.
func ParseRules(data []byte) (Rules, error) {
	loaded, err := parseConfig(data)
	if err != nil {
		return Rules{}, err
	}
	return loaded.rules(), nil
}

func (loaded loadedConfig) rules() Rules {
	rules := Rules{Args: loaded.args, Sources: loaded.sources, SchedulerNames: loaded.schedulerNames}
	for _, profile := range loaded.scheduler.Profiles {
		if !loaded.schedulerNames.Has(profile.SchedulerName) {
			continue
		}
		p := profile.Plugins
		p.QueueSort.Enabled = []schedulerconfig.Plugin{{Name: names.PrioritySort}}
		for _, set := range []*schedulerconfig.PluginSet{&p.MultiPoint, &p.PreEnqueue, &p.PreFilter, &p.Filter, &p.PostFilter, &p.PreScore, &p.Score, &p.Permit, &p.Bind, &p.PostBind} {
			set.Enabled = slices.DeleteFunc(set.Enabled, func(plugin schedulerconfig.Plugin) bool { return plugin.Name == muster.Name })
		}
		rules.Profiles = append(rules.Profiles, profile)
	}
	return rules
}
