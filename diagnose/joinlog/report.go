package joinlog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// startUp is for how many seconds a healthy kubelet may be anonymous, or miss its Node.
const startUp = 20

// A result is a hit that is reported.
type result struct {
	*hit
	k.Finding
	detail string
}

func (m *matcher) reached(want milestone, host string) bool {
	return slices.ContainsFunc(m.hits, func(h *hit) bool { return h.row.reaches&want != 0 && sameHost(h.host, host) })
}

// severityOf is zero for a hit that is no finding.
func (m *matcher) severityOf(h *hit) k.Severity {
	switch {
	case h.dropped || h.row.code == "" || h.warning && h.row.kind == unknownFatal:
		return 0
	case h.warning &&
		slices.Contains([]k.Code{k.CodeSwapEnabled, k.CodeRuntimeUnreachable, k.CodeRuntimeCRIUnavailable}, h.row.code):
		return k.Warning
	case h.warning && h.row.kind != fatal:
		return 0
	case h.row.kind == advice:
		return k.Warning
	case h.row.kind != harmlessAtFirst:
		return k.Error
	}
	first, last, count := h.first, h.last, 0
	for _, other := range m.hits {
		if other.row.kind == harmlessAtFirst && other.row.code == h.row.code && other.host == h.host && !other.dropped {
			first, last, count = min(first, other.first), max(last, other.last), count+other.count
		}
	}
	switch {
	case first >= 0 && last-first > startUp:
		return k.Error
	case m.reached(h.row.clearedBy, h.host):
		return 0
	case first < 0 && count > 2:
		return k.Error
	}
	return k.Warning
}

func (m *matcher) report() k.Report {
	var results []*result
	same := map[[3]string]*result{}
	for _, h := range m.hits {
		severity := m.severityOf(h)
		if severity == 0 {
			continue
		}
		r := &result{hit: h, Finding: k.Finding{Code: h.row.code, Severity: severity}, detail: detailOf(h)}
		key := [3]string{string(r.Code), h.host, r.detail}
		if h.row.kind == unknownFatal {
			key[2] = strings.Join(strings.FieldsFunc(h.text[min(h.at, len(h.text)):],
				func(c rune) bool { return !unicode.IsLetter(c) }), "")
			key[2] = key[2][:min(len(key[2]), 40)]
		}
		switch earlier := same[key]; {
		case earlier == nil:
			same[key], results = r, append(results, r)
		case r.Severity > earlier.Severity || r.Severity == earlier.Severity && r.row.kind < earlier.row.kind:
			*earlier = *r
		}
	}
	results = withoutVaguer(results)
	ranks := map[*result]int{}
	for _, r := range results {
		ranks[r] = r.rank(results)
	}
	slices.SortStableFunc(results, func(a, b *result) int { return cmp.Or(ranks[a]-ranks[b], a.place-b.place) })

	const most = 50
	var list findings.List
	for _, r := range results[:min(len(results), most)] {
		subject := document.Place(r.file, r.line)
		if r.host != "" {
			subject += " (host " + quote.Text(r.host) + ")"
		}
		meaning, fix := adviceFor(r.Code, r.row.kind, m.clues(r.host))
		if r.detail != "" {
			meaning += ": " + r.detail
		}
		list.Add(r.Severity, r.Code, subject,
			fmt.Sprintf("%s. From %s: %s", meaning, r.row.program, excerpt(r.text, r.at)), fix)
	}
	if len(results) > most {
		list.Skip("log", "%d more findings are left out", len(results)-most)
	}
	if m.reached(registered, "") {
		list.Saw("log", "a kubelet registered its Node")
	} else if len(results) == 0 {
		list.Skip("log",
			"no line of a failed join was recognised; give kubeadm's output with --v=5, and: journalctl -u kubelet")
	}
	return list.Report()
}

// withoutVaguer drops a result that names nothing where another of its code does, and
// one whose message a row further up the table has matched too.
func withoutVaguer(results []*result) []*result {
	all := slices.Clone(results[:min(len(results), 1000)])
	return slices.DeleteFunc(slices.Clone(all), func(r *result) bool {
		return slices.ContainsFunc(all, func(other *result) bool {
			named := other.Code == r.Code && other.host == r.host && r.detail == "" && other.detail != "" &&
				other.Severity >= r.Severity
			return named || r.row.kind == trailer && other.row.kind != trailer && other.Severity == k.Error ||
				other.place == r.place && other.index < r.index
		})
	})
}

// rank puts fatal causes first, then causes that were retried, then symptoms. What
// a retry finds in its way comes after the failure that it repeats.
func (r *result) rank(all []*result) int {
	const lastCause, retry = 2, 20
	symptoms := []k.Code{k.CodeSignatureMissing, k.CodeJoinFailed, k.CodeNodeCertificateMissing,
		k.CodeNodeNotRegistered, k.CodeKubeletNotRunning}
	inTheWay := []k.Code{k.CodeLeftoverFiles, k.CodePortInUse, k.CodeNodeNameTaken}
	if i := slices.Index(inTheWay, r.Code); i >= 0 {
		if slices.ContainsFunc(all, func(o *result) bool {
			return o.place < r.place && o.Severity == k.Error && sameHost(o.host, r.host) &&
				!slices.Contains(inTheWay, o.Code) && !strings.HasPrefix(o.text, "[ERROR")
		}) {
			return retry + i
		}
		return lastCause + i
	}
	switch i := slices.Index(symptoms, r.Code); {
	case r.row.kind == unknownFatal && r.row.program == kubelet:
		return 9
	case r.row.kind == unknownFatal, r.row.kind == trailer:
		return 16
	case r.Code == k.CodeNodeNotRegistered && r.row.program == kubeadm: // as it is whenever the kubelet does not run
		return 15
	case i >= 0:
		return 10 + i
	case r.row.kind == fatal:
		return 0
	}
	return 1
}

var (
	afterKeyword = regexp.MustCompile(`(?i)((?:token|certificate-?key|password|passwd|secret|key-data)["']?(?:[=:] *|-? ` +
		`+)["']?(?:[a-z0-9]{6}\.)?|[Bb]earer +)([^\s"',]+)`)
	longRun      = regexp.MustCompile(`(sha256:)?[A-Za-z0-9+_=]{32,}`)
	tokenPart    = regexp.MustCompile(`\b([a-z0-9]{6}\.)[a-z]*[0-9][a-z0-9]{5,}`)
	ordinaryWord = regexp.MustCompile(`\A[A-Za-z]{1,15}[.:]?\z`)
)

// mask hides more than package quote does, since a log may hold any credential, whole or cut.
func mask(text string) string {
	const stars = "****************"
	text = afterKeyword.ReplaceAllStringFunc(quote.Redact(text), func(match string) string {
		m := afterKeyword.FindStringSubmatch(match)
		if prose := !strings.ContainsAny(m[1], "=:.") && !strings.HasPrefix(strings.ToLower(m[1]), "bearer"); prose &&
			(ordinaryWord.MatchString(m[2]) || len(m[2]) <= 13) {
			return match
		}
		return m[1] + stars
	})
	text = longRun.ReplaceAllStringFunc(text, func(run string) string {
		if strings.HasPrefix(run, "sha256:") || !strings.ContainsAny(run, "0123456789") {
			return run
		}
		return stars
	})
	return tokenPart.ReplaceAllString(text, "${1}"+stars)
}

// excerpt returns the part of a message around its match, safe to show.
func excerpt(text string, at int) string {
	const before, most = 200, 480
	if words := strings.IndexByte(text[max(0, at-before):min(at, len(text))], ' '); at > before && words >= 0 {
		text = "..." + mask(text)[min(at-before+words, len(mask(text))):]
	} else {
		text = mask(text)
	}
	if text = strings.Join(strings.Fields(text), " "); len(text) > most {
		text = text[:most] + "..."
	}
	return quote.Printable(strings.ToValidUTF8(text, ""))
}

func detailOf(h *hit) string {
	if h.row.names == "" {
		return ""
	}
	m := regexp.MustCompile(h.row.names).FindStringSubmatch(mask(h.text))
	if m == nil {
		return ""
	}
	return quote.Text(strings.Trim(strings.Join(m[1:], ""), ` "',.:`))
}
