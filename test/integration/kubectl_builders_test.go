package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

// plugin runs kubectl muster through kubectl. Starting Muster builds its binary too.
type plugin struct {
	*fixture
	flags []string
	stdin string
}

func (f *fixture) plugin(flags ...string) plugin { return plugin{fixture: f, flags: flags} }

func (p plugin) reading(stdin string) plugin {
	p.stdin = stdin
	return p
}

func (p plugin) command(ctx context.Context, args ...string) *exec.Cmd {
	p.t.Helper()
	kubectl, err := p.KubectlPath(ctx)
	p.must(err)
	cmd := exec.CommandContext(ctx, kubectl, args...)
	cmd.Stdin = strings.NewReader(p.stdin)
	cmd.Env = []string{"PATH=" + filepath.Join(cluster.Root(), "bin"), "KUBECONFIG=" + p.Kubeconfig, "KUBECACHEDIR=" + filepath.Join(p.Dir, "kubectl-cache"), "KUBERC=off"}
	return cmd
}

func (p plugin) args(line string) []string {
	return append(append([]string{"muster", "--namespace=" + p.namespace}, p.flags...), strings.Fields(line)...)
}

// check runs a command line, and compares its exit code and both outputs, with white
// space evened out. A phrase that starts with "!" must be absent, and so must logs.
func (p plugin) check(line string, code int, phrases ...string) (string, error) {
	ctx, cancel := context.WithTimeout(p.ctx, waitTimeout)
	defer cancel()
	cmd := p.command(ctx, p.args(line)...)
	output, _ := cmd.CombinedOutput() // The exit code is checked below.
	text := strings.Join(strings.Fields(string(output)), " ")
	if got := cmd.ProcessState.ExitCode(); got != code {
		return "", fmt.Errorf("%s: exit code %d, want %d:\n%s", line, got, code, output)
	}
	for _, phrase := range append(phrases, "!.go:") {
		if phrase, absent := strings.CutPrefix(phrase, "!"); strings.Contains(text, phrase) == absent {
			return "", fmt.Errorf("%s: want %q (absent: %t) in:\n%s", line, phrase, absent, output)
		}
	}
	return string(output), nil
}

func (p plugin) says(line string, code int, phrases ...string) string {
	p.t.Helper()
	output, err := p.check(line, code, phrases...)
	if err != nil {
		p.t.Error(err)
	}
	return output
}

// as returns the plugin of a user who may only read some resources, in the test's namespace or everywhere.
func (f *fixture) as(user, resources string, everywhere bool) plugin {
	f.t.Helper()
	kind, name := "Role", f.namespace+"-"+user
	if everywhere {
		kind = "ClusterRole"
	}
	f.apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]s, metadata: {name: %[2]s}, rules: [{apiGroups: ["*"], resources: [%[3]s], verbs: [get, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sBinding, metadata: {name: %[2]s}, subjects: [{kind: User, name: %[2]s}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[1]s, name: %[2]s}}`, kind, name, resources)
	f.eventually(func() error {
		_, err := f.Kubectl(f.ctx, "", "--namespace", f.namespace, "--as", name, "get", "pods")
		return err
	})
	return f.plugin("--as=" + name)
}

// jobManifest is a Job that has not been submitted.
func (f *fixture) jobManifest(name string, size int32, keys map[string]string, options ...podOption) string {
	f.t.Helper()
	data, err := json.Marshal(batchv1.Job{
		TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, ObjectMeta: metav1.ObjectMeta{Name: name, Labels: keys},
		Spec: batchv1.JobSpec{Parallelism: &size, Completions: &size, Template: template(name, options)},
	})
	f.must(err)
	return string(data) + "\n"
}

func examplePath(name string) string {
	return filepath.Join(cluster.Root(), "manifests", "examples", name+".yaml")
}
