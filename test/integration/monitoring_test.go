package integration

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/test/cluster"
)

// These patterns parse as much of PromQL as the shipped queries use. The rest of a query must be in promQLWords.
var (
	selectorPattern = regexp.MustCompile(`(\w+)\{([^}]*)\}`)
	matcherPattern  = regexp.MustCompile(`(\w+)(=~|!=|=)"([^"]*)"`)
	groupingPattern = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	rangePattern    = regexp.MustCompile(`\[[^]]*\]`)
	wordPattern     = regexp.MustCompile(`[a-zA-Z_]\w*`)
	captionPattern  = regexp.MustCompile(`\{\{(?: \$labels\.)?(\w+) ?\}\}`)
	promQLWords     = sets.New("absent", "and", "histogram_quantile", "increase", "max", "rate", "sum")
)

// exposition holds the values of each label of each metric.
type exposition map[string]map[string]sets.Set[string]

func parseExposition(text string) exposition {
	served := exposition{}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		name := wordPattern.FindString(line)
		if served[name] == nil {
			served[name] = map[string]sets.Set[string]{}
		}
		for _, label := range matcherPattern.FindAllStringSubmatch(line, -1) {
			served[name][label[1]] = sets.New(label[3]).Union(served[name][label[1]])
		}
	}
	return served
}

// problems lists what a query, or the caption of its results, uses and is not served.
func (e exposition) problems(job, query, caption string) (problems []string) {
	report := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	available, kept := sets.New("instance"), sets.New[string]()
	for _, selector := range selectorPattern.FindAllStringSubmatch(query, -1) {
		name, matchers := selector[1], selector[2]
		if e[name] == nil {
			report("%s is not served", name)
		}
		if !strings.Contains(matchers, `job="`+job+`"`) {
			report("%s is not limited to the job %s", name, job)
		}
		available = available.Union(sets.KeySet(e[name]))
		for _, matcher := range matcherPattern.FindAllStringSubmatch(matchers, -1) {
			for value := range strings.SplitSeq(matcher[3], "|") {
				if label := matcher[1]; label != "job" && !slices.ContainsFunc(e[name][label].UnsortedList(), regexp.MustCompile("^"+value+"$").MatchString) {
					report("%s has no %s=%q", name, label, value)
				}
			}
		}
	}
	for _, grouping := range groupingPattern.FindAllStringSubmatch(query, -1) {
		kept.Insert(wordPattern.FindAllString(grouping[1], -1)...)
	}
	for label := range kept.Difference(available) {
		report("no metric has the label %s", label)
	}
	for _, label := range captionPattern.FindAllStringSubmatch(caption, -1) {
		if !kept.Has(label[1]) {
			report("the result has no label %s", label[1])
		}
	}
	for _, known := range []*regexp.Regexp{selectorPattern, groupingPattern, rangePattern} {
		query = known.ReplaceAllString(query, " ")
	}
	for word := range sets.New(wordPattern.FindAllString(query, -1)...).Difference(promQLWords) {
		report("%s is neither a selector nor a known function", word)
	}
	return problems
}

func (f *fixture) getInstalled(kind, name string, into any) {
	f.t.Helper()
	f.must(json.Unmarshal([]byte(f.kubectl("get", kind, name, "--namespace", releaseNamespace, "--output=json")), into))
}

// scrape follows the ServiceMonitor to the pod, as Prometheus would.
func (f *fixture) scrape(pod v1.Pod) (job string, served exposition) {
	f.t.Helper()
	var monitor struct {
		Spec struct {
			Selector  metav1.LabelSelector
			Endpoints []struct {
				Port, Path    string
				Authorization struct{ Credentials v1.SecretKeySelector }
			}
		}
	}
	f.getInstalled("servicemonitor", "muster-scheduler", &monitor)
	endpoint := monitor.Spec.Endpoints[0]
	services, err := f.Client.CoreV1().Services(pod.Namespace).List(f.ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&monitor.Spec.Selector)})
	f.must(err)
	if len(services.Items) != 1 {
		f.t.Fatalf("the ServiceMonitor selects %d Services", len(services.Items))
	}
	service := services.Items[0]
	if port := service.Spec.Ports[0]; port.Name != endpoint.Port || port.TargetPort.StrVal != pod.Spec.Containers[0].Ports[0].Name ||
		!labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
		f.t.Fatalf("the Service does not lead from port %s to the pod: %v", endpoint.Port, service.Spec)
	}

	var secret v1.Secret
	f.getInstalled("secret", endpoint.Authorization.Credentials.Name, &secret)
	token, err := f.Token(f.ctx, pod.Namespace, secret.Annotations[v1.ServiceAccountNameKey])
	f.must(err)
	metrics, err := f.muster.GetAs(f.ctx, token, endpoint.Path)
	f.must(err)
	for path, token := range map[string]string{endpoint.Path: "", "/configz": token} {
		if _, err := f.muster.GetAs(f.ctx, token, path); err == nil || !strings.Contains(err.Error(), "Forbidden") {
			f.t.Errorf("%s: got %v, want Forbidden", path, err)
		}
	}
	return service.Name, parseExposition(metrics)
}

// checkMonitoring compares the installed alerts and dashboard, and the manual, with what Muster serves.
func (f *fixture) checkMonitoring(pod v1.Pod) {
	f.t.Helper()
	job, served := f.scrape(pod)
	// A reason is served only while a gang waits for it.
	served["muster_gangs"]["reason"].Insert(string(gang.BindingFailed), string(gang.StartFailed), string(gang.Preparing))
	queries := 0
	check := func(user, query, caption string) {
		queries++
		for _, problem := range served.problems(job, query, caption) {
			f.t.Errorf("%s: %s", user, problem)
		}
	}
	manual := f.readFile(cluster.Root(), "docs", "reference", "metrics.md")

	var alerts struct {
		Spec struct {
			Groups []struct {
				Rules []struct {
					Alert, Expr string
					Annotations map[string]string
				}
			}
		}
	}
	f.getInstalled("prometheusrule", "muster-scheduler", &alerts)
	for _, group := range alerts.Spec.Groups {
		for _, rule := range group.Rules {
			check(rule.Alert, rule.Expr, fmt.Sprint(rule.Annotations))
			if !strings.Contains(manual, "`"+rule.Alert+"`") {
				f.t.Errorf("docs/reference/metrics.md lacks the alert %s", rule.Alert)
			}
		}
	}

	var config v1.ConfigMap
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	f.getInstalled("configmap", "muster-dashboard", &config)
	f.must(json.Unmarshal([]byte(config.Data["muster-dashboard.json"]), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			check(panel.Title, target.Expr, target.LegendFormat)
		}
	}
	if want := strings.Count(f.readFile(cluster.Chart(), "files", "alerts.yaml"), " expr: ") + strings.Count(config.Data["muster-dashboard.json"], `"expr"`); queries != want {
		f.t.Errorf("checked %d of %d queries", queries, want)
	}

	ours := sets.New[string]()
	for name := range served {
		if strings.HasPrefix(name, "muster_") {
			ours.Insert(regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, ""))
		}
	}
	if odd := ours.SymmetricDifference(sets.New(regexp.MustCompile(`muster_\w+`).FindAllString(manual, -1)...)); odd.Len() > 0 {
		f.t.Errorf("either served or in docs/reference/metrics.md, but not both: %q", sets.List(odd))
	}
}
