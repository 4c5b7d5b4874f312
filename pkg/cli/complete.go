package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"muster.dev/muster/pkg/cli/lens"
	"muster.dev/muster/pkg/cli/survey"
)

// completionTimeout bounds how long a shell stands still.
const completionTimeout = 5 * time.Second

func offering(choices func(*cobra.Command) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		cmd.SetContext(ctx)
		all, _ := choices(cmd) // A shell has no place for an error.
		slices.Sort(all)
		matching := slices.DeleteFunc(slices.Compact(all), func(choice string) bool { return !strings.HasPrefix(choice, typed) })
		return matching, cobra.ShellCompDirectiveNoFileComp
	}
}

func complete(cmd *cobra.Command, flag string, choices func(*cobra.Command) ([]string, error)) {
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(flag, offering(choices)))
}

func (s *session) completeGlobalFlags(root *cobra.Command) {
	complete(root, "context", func(*cobra.Command) ([]string, error) {
		config, err := s.kube.ToRawKubeConfigLoader().RawConfig()
		return slices.Collect(maps.Keys(config.Contexts)), err
	})
	complete(root, "namespace", func(cmd *cobra.Command) (names []string, err error) {
		client, err := s.client()
		if err != nil {
			return nil, err
		}
		namespaces, err := client.CoreV1().Namespaces().List(cmd.Context(), metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for i := range namespaces.Items {
			names = append(names, namespaces.Items[i].Name)
		}
		return names, nil
	})
}

// completeGang offers the names of gangs, and after a slash those with their kinds, and pods.
func (s *session) completeGang(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offering(func(cmd *cobra.Command) (names []string, err error) {
		namespace, err := s.namespace()
		if err != nil {
			return nil, err
		}
		cluster, err := s.open(cmd.Context(), lens.Options{Namespace: namespace, Narrow: true})
		if err != nil {
			return nil, err
		}
		for _, g := range cluster.Count(cluster.Pods()).Gangs {
			if !strings.Contains(typed, "/") {
				names = append(names, g.Handle())
				continue
			}
			names = append(names, survey.Mention(g.ID, namespace))
			for _, pod := range g.Pods {
				names = append(names, "pod/"+pod.Name)
			}
		}
		return names, nil
	})(cmd, args, typed)
}
