// Package cause is the catalogue of what keeps a node from working. Each cause has one entry, and
// each fact about a cause stands only there: its code, its meaning, its fix, what it explains, how
// long it may take to heal, and the log lines that show it. docs/findings.md is made from it.
package cause

import (
	"cmp"
	"math"
	"slices"
	"time"

	k "github.com/kubejoin/kubejoin"
)

// An ID is the identity of a cause. It is not API: reports show only the code.
type ID string

// A Cause is an entry of the catalogue. Several may share a code.
type Cause struct {
	ID ID
	// VariantOf is set for an entry that differs from another only in its fix.
	VariantOf ID
	Code      k.Code
	Topic     Topic
	// Severity is the usual one. An entry that leaves it out is an error.
	Severity k.Severity
	Means    string
	// Fix is one line of prose, and then any commands. It may have a [Blank].
	Fix string
	// OnMachine replaces Fix where Cluster API manages the node.
	OnMachine string
	// Ask says whose diagnosis can find the fix, where a log shows too little for it.
	Ask Viewer

	// Role says how near the cause is to the root of a failure.
	Role Role
	// Explains lists the codes of findings that follow from this error.
	Explains Codes
	// IfExplained says what becomes of a finding of this cause when another error explains it.
	IfExplained Treatment
	// HealsWithin is how long it may take to pass by itself. A wait goes on for that long. Zero is
	// for a cause that lasts until someone fixes it.
	HealsWithin time.Duration

	// Lines are how logs show it. What a line names fills the blank Named.
	Lines []Line
	Named Blank
	// Live says whether a diagnosis of the machine sees the cause itself. A line in the kubelet's
	// journal then counts for less, because the cause may have been fixed since.
	Live Visibility

	// Confirm and Note are for the manual. The entry that has Confirm is the general one of its code.
	Confirm, Note string

	// filled has the values that [Cause.With] was given.
	filled []filling
}

// Codes is a list of codes.
type Codes []k.Code

// A Role says how near a cause is to the root of a failure. Reports list them in this order.
type Role int

// The roles.
const (
	// Root is something to fix.
	Root Role = iota
	// Symptom shows only that something else has failed.
	Symptom
	// Aftermath is what a failure leaves behind.
	Aftermath
)

// A Treatment is what becomes of a finding that another error explains.
type Treatment int

// The treatments.
const (
	// Keep leaves the finding as it is.
	Keep Treatment = iota
	// Refer replaces its fix by the advice to fix the other error first.
	Refer
	// Drop leaves it out of the report.
	Drop
)

// A Visibility says when a diagnosis of the machine sees a cause without a log.
type Visibility int

// The visibilities.
const (
	OnlyInLogs Visibility = iota
	// WhenProgramsAreAsked holds unless the look is a brief one, as in a wait.
	WhenProgramsAreAsked
	Always
)

// How long causes may take to heal.
const (
	// cacheSync is for what an API server refuses until its caches are filled.
	cacheSync = 5 * time.Second
	// podRetries is long enough for the kubelet's next two tries, which come after 10 and 20 seconds.
	podRetries = 45 * time.Second
	// componentRestart is long enough for a component to start again, and to win its Lease.
	componentRestart = time.Minute
	// AnyTime is for a cause that someone may be fixing meanwhile, or a part of the cluster that is
	// still being installed. It never ends a wait.
	AnyTime time.Duration = math.MaxInt64
)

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

// variant adds an entry for the same cause in a situation that needs another fix.
func (c Cause) variant(id ID, fix string) Cause {
	c.VariantOf, c.ID, c.Fix = c.Family(), id, fix
	c.Confirm, c.Note, c.Lines = "", "", nil
	entries = append(entries, c)
	return c
}

// Family returns the ID that a cause shares with its variants.
func (c Cause) Family() ID { return cmp.Or(c.VariantOf, c.ID) }

// Is reports whether c is the other cause, or a variant of it.
func (c Cause) Is(other Cause) bool { return c.ID == other.ID || c.VariantOf == other.ID }

// All returns the entries, by topic in the order of a join.
func All() []Cause {
	order := []Topic{parameters, reaching, trust, tokens, cluster, machine, kubelet, registration, pods, networks}
	return slices.SortedStableFunc(slices.Values(entries), func(a, b Cause) int {
		return slices.Index(order, a.Topic) - slices.Index(order, b.Topic)
	})
}

// Of returns the general entry of a code. It is for what comes with only a code, such as a
// failed request or a report of a public package.
func Of(code k.Code) Cause {
	for _, c := range entries {
		if c.Code == code && c.Confirm != "" {
			return c
		}
	}
	return Cause{ID: ID(code), Code: code, Severity: k.Error}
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
