// Package refusal finds out why a gang's missing pods do not exist, from what their
// controllers report and from the namespace's quotas. It is pure.
package refusal

import (
	"regexp"
	"strings"
	"time"
	"unicode"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"muster.dev/muster/pkg/gang"
)

// maxQuote is the most bytes that are quoted. It leaves room in an Event for the rest of the message.
const maxQuote = 400

// Refusal is a controller's report that the API server has not let it create something.
type Refusal struct {
	// Owner is the object that the controller acts for.
	Owner gang.Ref
	// At is when it was last reported.
	At time.Time
	// Resource is what was refused, such as "pods", if the answer says so.
	Resource string
	// Quote is the API server's answer on one line, less what changes with each try.
	Quote string
	// Quota is the ResourceQuota that has refused, if one has. Requested is set if it is used up.
	Quota     string
	Requested v1.ResourceList
}

// Each controller has its own reason and its own first words, but all pass on the API server's answer. So that is what is looked for.
var (
	answer = regexp.MustCompile(`([a-z][a-z0-9.-]*)(?: "([^"]*)")? is forbidden: |[A-Z][\w.]* "([^"]*)" is invalid: |` +
		`()(?:admission webhook "|failed calling webhook "|insufficient quota to match)`)
	creating = regexp.MustCompile(`(?i)\bcreat(e|ed|ing|ion)\b`)

	exceededQuota = regexp.MustCompile(`^exceeded quota: ([a-z0-9.-]+), requested: (\S+), used: \S+, limited: (\S+)`)
	failedQuota   = regexp.MustCompile(`^(?:failed quota|status unknown for quota): ([a-z0-9.-]+)`)
	// What follows has the addresses of a connection, and the namespace of the webhook's Service.
	failedWebhook = regexp.MustCompile(`^failed calling webhook "[^"]*"`)
	denied        = regexp.MustCompile(`^.*? denied (?:the )?request`)
)

// Parse returns the refusal that an Event reports, if it reports one.
func Parse(e *v1.Event) (Refusal, bool) {
	text, about := oneLine(e.Message), e.InvolvedObject
	at := answer.FindStringSubmatchIndex(text)
	if at == nil || e.Type != v1.EventTypeWarning || about.UID == "" || about.Namespace != e.Namespace ||
		!strings.Contains(e.Reason, "Creat") && !creating.MatchString(text[:at[0]]) {
		return Refusal{}, false
	}
	group := func(n int) string {
		if at[2*n] < 0 {
			return ""
		}
		return text[at[2*n]:at[2*n+1]]
	}
	r := Refusal{
		Owner: gang.Ref{APIVersion: about.APIVersion, Kind: about.Kind, Namespace: about.Namespace, Name: about.Name, UID: about.UID},
		At:    LastSeen(e), Resource: group(1), Quote: text[at[1]:],
	}
	if unwrapped := at[8] >= 0; unwrapped {
		r.Quote = text[at[0]:]
	}

	if m := exceededQuota.FindStringSubmatch(r.Quote); m != nil {
		r.Quota, r.Requested = m[1], parseResources(m[2])
		r.Quote = "exceeded quota: " + m[1] + ", requested: " + m[2] + ", limited: " + m[3]
	} else if m := failedQuota.FindStringSubmatch(r.Quote); m != nil {
		r.Quota = m[1]
	} else if call := failedWebhook.FindString(r.Quote); call != "" {
		r.Quote = call
	} else {
		r.Quote = withoutPodNames(r.Quote, group(2)+group(3), about.Name)
	}
	r.Quote = gang.Clip(strings.TrimRight(r.Quote, ". "), maxQuote)
	return r, r.Quote != ""
}

// LastSeen returns when an Event last happened, whichever API it was written through.
func LastSeen(e *v1.Event) time.Time {
	times := []time.Time{e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time}
	if e.Series != nil {
		times = append([]time.Time{e.Series.LastObservedTime.Time}, times...)
	}
	for _, t := range times {
		if !t.IsZero() {
			return t
		}
	}
	return time.Time{}
}

// refuser returns the words that name the policy or the webhook, or else the whole quote.
func (r Refusal) refuser() string {
	if name := denied.FindString(r.Quote); name != "" {
		return name
	}
	return r.Quote
}

// oneLine keeps line breaks and a terminal's control codes out of a message.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
}

var (
	word = regexp.MustCompile(`[\w-]+`)
	// podSuffix ends the name of a controller's pod: an ordinal, or five of the characters that generated names have.
	podSuffix = regexp.MustCompile(`-(\d+|[bcdfghjklmnpqrstvwxz2456789]{5})$`)
)

// withoutPodNames masks the name of the refused pod in a policy's own words. A webhook's answer does not say which name that is.
func withoutPodNames(quote, refused, owner string) string {
	refuser := denied.FindString(quote)
	return refuser + word.ReplaceAllStringFunc(quote[len(refuser):], func(w string) string {
		if strings.HasPrefix(w, owner+"-") && (w == refused || podSuffix.MatchString(w)) {
			return owner + "-*"
		}
		return w
	})
}

// plainQuantity has no long exponent, which would take minutes to compare.
var plainQuantity = regexp.MustCompile(`^[\d.]{1,30}[A-Za-z]{0,2}$|^\d{1,30}e-?\d{1,2}$`)

// parseResources reads "cpu=1,memory=2Gi".
func parseResources(list string) v1.ResourceList {
	resources := v1.ResourceList{}
	for item := range strings.SplitSeq(list, ",") {
		name, amount, _ := strings.Cut(item, "=")
		if !plainQuantity.MatchString(amount) {
			continue
		}
		if quantity, err := resource.ParseQuantity(amount); err == nil {
			resources[v1.ResourceName(name)] = quantity
		}
	}
	return resources
}
