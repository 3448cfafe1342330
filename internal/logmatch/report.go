package logmatch

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

const (
	// startUp is for how long a healthy kubelet may be anonymous, or miss its Node.
	startUp = 20 * time.Second
	// silence is the time after which a line that would be repeated has ended.
	silence = 5 * time.Minute
)

// A result is a hit that is reported.
type result struct {
	*hit
	severity k.Severity
	detail   string
	rank     int
}

// A story is the hits of a log, by scope.
type story map[scope][]*hit

// reached reports whether a scope, or with anywhere any, has a milestone that counts.
func (s story) reached(want cause.Milestone, in scope, anywhere bool, counts func(*hit) bool) bool {
	has := func(hits []*hit) bool {
		return slices.ContainsFunc(hits, func(h *hit) bool { return h.Reaches&want != 0 && (counts == nil || counts(h)) })
	}
	return has(s[in]) || anywhere && has(s[scope{}])
}

// severityOf is zero for a hit that is no finding. An error has healed only if its own machine
// got past it later. For a lesser line, it is enough that a machine did which may be the same.
func (s story) severityOf(h *hit) k.Severity {
	isLesser := h.warning || h.Kind == cause.Warned || h.Kind == cause.HarmlessAtFirst
	mayBeSame := func(o *hit) bool { return h.host == "" || o.host == "" || h.host == o.host }
	until := h.Until
	if h.warning {
		until |= cause.Joined | cause.Registered
	}
	switch {
	case h.dropped, h.Reaches != 0, h.warning && h.Kind != cause.Fatal && h.Kind != cause.Warned:
		return 0
	case !h.final && s.reached(until, h.scope, isLesser, func(o *hit) bool {
		return mayBeSame(o) &&
			o.last.after(h.last)
	}):
		return 0
	case !isLesser:
		return k.Error
	case h.Kind != cause.HarmlessAtFirst:
		return k.Warning
	}
	count := 0
	for _, o := range s[h.scope] {
		if o.Kind == cause.HarmlessAtFirst && o.cause.Code == h.cause.Code {
			if count += o.count; o.first.time != 0 && h.last.time != 0 && h.last.since(o.first) > startUp {
				return k.Error
			}
		}
	}
	switch {
	case s.reached(until, h.scope, true, mayBeSame):
		return 0
	case h.first.time == 0 && count > 2:
		return k.Error
	}
	return k.Warning
}

// A Result is what logs show.
type Result struct {
	// Findings are in order, the cause first. LeftOut counts those beyond a limit.
	Findings []cause.Finding
	LeftOut  int
	// Registered says that a kubelet registered its Node.
	Registered bool
	// Overflowed says that lines were left out, or put together with those of other hosts.
	Overflowed bool
}

func (m *matcher) result() (shown Result) {
	var kept []*hit
	s, milestones := story{}, map[*row]int{}
	for _, h := range m.hits {
		if end := m.endOf[h.file]; h.Repeats && h.last.time != 0 && end.time != 0 && end.since(h.last) > silence {
			continue
		}
		if kept = append(kept, h); h.Reaches != 0 && milestones[h.row] < 20 { // the zero scope has some of all
			s[scope{}], milestones[h.row] = append(s[scope{}], h), milestones[h.row]+1
		}
		s[h.scope] = append(s[h.scope], h)
	}
	results := s.results(kept)
	for _, r := range results[:min(len(results), findings.MostInAll)] {
		subject := document.Place(r.file, r.line)
		if r.host != "" {
			subject += " (host " + quote.Text(r.host) + ")"
		}
		c := r.cause.As(r.severity).With(r.cause.Named, r.detail)
		if refreshed := refreshedToken(m.hits); refreshed != "" && r.cause.Code == k.CodeSignatureMissing {
			if held := find(tokenClue, r.text); held != "" && held != refreshed {
				c, r.detail = cause.JoinTokenDrift, "it holds "+held+", and the controller refreshes "+refreshed
			}
		}
		if c.Ask != 0 {
			c = cause.ToBeDiagnosed(c, nextStep(c.Ask, slices.Concat(s[r.scope], s[scope{}]), r.host))
		}
		shown.Findings = append(shown.Findings, c.At(subject, "%s. From %s: %s", strings.TrimSuffix(c.Means+": "+r.detail, ": "), r.From, r.excerpt()))
	}
	shown.LeftOut, shown.Overflowed = max(len(results)-findings.MostInAll, 0), m.overflowed
	shown.Registered = s.reached(cause.Registered, scope{}, true, nil)
	return shown
}

// results returns one result for each cause, host and detail, in order.
func (s story) results(hits []*hit) (all []*result) {
	same, byHost, detailed := map[[3]string]*result{}, map[string][]*result{}, 0
	for _, h := range hits {
		r := &result{hit: h, severity: s.severityOf(h)}
		if r.severity == 0 {
			continue
		}
		if detailed++; h.Names != "" && detailed < 1000 { // masking is costly, and only the first are shown
			r.detail = quote.Text(strings.Trim(find(h.names, h.masked()), ` "',.:`))
		}
		key := [3]string{string(h.cause.ID), h.host, r.detail}
		if h.Kind == cause.UnknownFatal {
			key[2] = strings.Join(strings.FieldsFunc(h.text[h.at:], func(c rune) bool { return !unicode.IsLetter(c) }), "")
			key[2] = key[2][:min(len(key[2]), 40)]
		}
		switch earlier := same[key]; {
		case earlier == nil && len(byHost[h.host]) < 200, earlier == nil && h.Kind < cause.Vague && len(all) < 1000:
			same[key], all, byHost[h.host] = r, append(all, r), append(byHost[h.host], r)
		case earlier != nil && cmp.Or(cmp.Compare(r.severity, earlier.severity), cmp.Compare(earlier.Kind, r.Kind)) > 0:
			*earlier = *r
		}
	}
	unnamed := byHost[""][:min(len(byHost[""]), 20)]
	all = slices.DeleteFunc(all, func(r *result) bool {
		near := slices.Concat(byHost[r.host], unnamed)
		r.rank = r.rankAmong(near)
		return slices.ContainsFunc(near, r.isVaguerThan)
	})
	slices.SortStableFunc(all, func(a, b *result) int {
		return cmp.Or(cmp.Compare(b.severity, a.severity), a.rank-b.rank, a.first.place-b.first.place)
	})
	return all
}

// isVaguerThan reports whether another result names what this one does not.
func (r *result) isVaguerThan(o *result) bool {
	isSameCause := o.cause.ID == r.cause.ID && o.host == r.host
	return isSameCause && r.detail == "" && o.detail != "" && o.severity >= r.severity ||
		r.Kind == cause.Trailer && o.Kind != cause.Trailer && o.severity == k.Error
}

// rankAmong puts fatal causes first, then causes that were retried, then symptoms. What
// is explained, and what a retry finds in its way, come after the failure behind them.
func (r *result) rankAmong(near []*result) int {
	const lastCause, explained, retry = 2, 8, 30
	symptoms := []k.Code{k.CodeSignatureMissing, k.CodeJoinFailed, k.CodeNodeCertificateMissing,
		k.CodeNodeNotRegistered, k.CodeKubeletNotRunning, k.CodeControlPlaneNotRunning, k.CodeNodeNotReady}
	inTheWay := []k.Code{k.CodeLeftoverFiles, k.CodePortInUse, k.CodeNodeNameTaken}
	isEarlierFailure := func(o *result) bool {
		return o.first.place < r.first.place && o.severity == k.Error && !slices.Contains(inTheWay, o.cause.Code) &&
			!strings.HasPrefix(o.text, "[ERROR")
	}
	explains := func(o *result) bool { return o.row != r.row && slices.Contains(o.cause.Explains, r.cause.Code) }
	switch way, symptom := slices.Index(inTheWay, r.cause.Code), slices.Index(symptoms, r.cause.Code); {
	case way >= 0 && slices.ContainsFunc(near, isEarlierFailure):
		return retry + way
	case way >= 0:
		return lastCause + way
	case r.Kind == cause.UnknownFatal && r.From != cause.Kubeadm:
		return explained - 1
	case r.Kind >= cause.UnknownFatal:
		return retry - 1
	case r.cause.Code == k.CodeNodeNotRegistered && r.From == cause.Kubeadm: // as it is whenever the kubelet does not run
		return retry - 2
	case symptom >= 0:
		return explained + 2 + symptom
	case slices.ContainsFunc(near, explains):
		return explained
	}
	return min(int(r.Kind), 1)
}

var secretClue = regexp.MustCompile(`bootstrap-token-([a-z0-9]{6})\b`)

// refreshedToken returns the ID of the token that a controller is seen to refresh, if there is only one.
func refreshedToken(hits []*hit) (id string) {
	for _, h := range hits {
		if h.Reaches == cause.Clue && h.From == cause.ClusterAPI {
			seen := find(secretClue, h.text)
			if id != "" && seen != id {
				return ""
			}
			id = seen
		}
	}
	return id
}
