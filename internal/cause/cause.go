// Package cause is the catalogue of what keeps a node from working: one entry for
// each cause, with its code, its meaning, its fix, what it explains, and the log lines
// that show it. Every finding is worded from it, and so is docs/findings.md.
package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A Cause is an entry. Several may share a code, each with a fix of its own.
type Cause struct {
	Code  k.Code
	Topic Topic
	// Severity is the usual one. An entry that leaves it out is an error.
	Severity k.Severity
	Means    string
	// Fix is as in a finding. {name} in it is what [Cause.Naming] is given, and {rehearse}
	// and the like are an [Option].
	Fix string
	// OnMachine replaces Fix where Cluster API manages the node.
	OnMachine string
	// Ask is whose diagnosis a log is sent to, where a log shows too little for the fix.
	Ask Viewer
	// Explains lists the codes that need no fix of their own beside this error.
	Explains Codes
	// Where another error explains it, a Symptom is sent to that one's fix, and a Residual is dropped.
	Symptom, Residual bool
	// Heals says that it may pass by itself, so that waiting goes on.
	Heals bool
	// Confirm and Note are for the manual.
	Confirm, Note string
	Lines         []Line
}

// Codes is a list of codes.
type Codes []k.Code

// A Viewer is who can see a cause.
type Viewer int

// The viewers.
const (
	Admin Viewer = iota + 1
	Node
)

// A Topic is a heading of the manual.
type Topic string

const (
	parameters   Topic = "What the node was told"
	reaching     Topic = "Reaching the API server"
	trust        Topic = "cluster-info and trust"
	tokens       Topic = "Tokens and their signatures"
	cluster      Topic = "After discovery"
	machine      Topic = "The machine"
	kubelet      Topic = "The kubelet"
	registration Topic = "The certificate and the Node"
	pods         Topic = "A Ready Node and its Pods"
	networks     Topic = "Networks"
)

// entries is filled as the package's variables are initialized, and never changes afterwards.
var entries []Cause

func (t Topic) add(c Cause) Cause {
	c.Topic, c.Severity = t, cmp.Or(c.Severity, k.Error)
	entries = append(entries, c)
	return c
}

// All returns the entries, by topic in the order of a join.
func All() []Cause {
	order := []Topic{parameters, reaching, trust, tokens, cluster, machine, kubelet, registration, pods, networks}
	return slices.SortedStableFunc(slices.Values(entries), func(a, b Cause) int {
		return slices.Index(order, a.Topic) - slices.Index(order, b.Topic)
	})
}

// Of returns the general entry of a code: the one that says how to confirm it.
func Of(code k.Code) Cause {
	if i := slices.IndexFunc(entries, func(c Cause) bool { return c.Code == code && c.Confirm != "" }); i >= 0 {
		return entries[i]
	}
	return Cause{Code: code, Severity: k.Error}
}

// FixedBy returns the cause with a fix that is worded for the input.
func (c Cause) FixedBy(fix string) Cause {
	c.Fix = fix
	return c
}

// Naming returns the cause with a file or a flag in its fix.
func (c Cause) Naming(name string) Cause {
	prose, commands, has := strings.Cut(c.Fix, "\n")
	if c.Fix = strings.ReplaceAll(prose, "{name}", name); has && (name != "" || !strings.Contains(commands, "{name}")) {
		c.Fix += "\n" + strings.ReplaceAll(commands, "{name}", quote.Shell(name))
	}
	return c
}

// As returns the cause with another severity.
func (c Cause) As(severity k.Severity) Cause {
	c.Severity = severity
	return c
}

// ErrorIf returns the cause as an error if it is certain to stop the node, and else as a warning.
func (c Cause) ErrorIf(certain bool) Cause {
	if certain {
		return c.As(k.Error)
	}
	return c.As(k.Warning)
}

// A Finding is a cause that was seen somewhere.
type Finding struct {
	Cause
	Subject, Message string
}

// At returns a finding of the cause. The arguments must be safe to show.
func (c Cause) At(subject, format string, args ...any) Finding {
	return Finding{c, subject, fmt.Sprintf(format, args...)}
}

// From returns the findings of another package's check, with the entries of their codes.
func From(findings ...k.Finding) (all []Finding) {
	for _, f := range findings {
		c := Of(f.Code).As(f.Severity).FixedBy(f.Fix)
		c.Symptom, c.Residual = false, false
		all = append(all, Finding{c, f.Subject, f.Message})
	}
	return all
}

// Public returns the finding as a report holds it.
func (f Finding) Public() k.Finding {
	return k.Finding{Code: f.Code, Severity: f.Severity, Subject: f.Subject, Message: f.Message, Fix: f.Fix}
}

// UnknownRelease returns the notice of a minor version that is beyond the table of package release.
func UnknownRelease(subject string, minor int) Finding {
	return VersionUnknown.At(subject, "1.%d is newer than 1.%d: %s", minor, release.Newest, VersionUnknown.Means)
}
