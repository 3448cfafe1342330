package cause

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A Blank is a place in a fix for a value.
type Blank string

// The blanks that a check fills with [Cause.With]. In prose, several values are listed. In a command
// a value is one quoted word, and the command is repeated for each value.
const (
	Address   Blank = "{address}"
	Container Blank = "{container}"
	File      Blank = "{file}"
	Flag      Blank = "{flag}"
	Folder    Blank = "{folder}"
	Link      Blank = "{link}"
	NodeName  Blank = "{node}"
	Port      Blank = "{port}"
	Secret    Blank = "{secret}"
	Unit      Blank = "{unit}"
	Value     Blank = "{value}"
	// Advice is prose or commands that a check has to compute, such as the CIDRs that would work in
	// an installer's own fields, or the objects that grant a permission. It is not quoted.
	Advice Blank = "{advice}"
)

// The blanks for the options of a diagnosis, which the command and the library call by other names.
const (
	WithAdmin     Blank = "{admin}"
	WithRehearsal Blank = "{rehearse}"
	WithMachine   Blank = "{machine}"
	WithCA        Blank = "{ca}"
	WithTimeout   Blank = "{timeout}"
)

// The blanks for the layout of a machine. [Wording.Layout] fills them.
const (
	KubeletConfig Blank = "{kubelet-config}"
	Kubeconfig    Blank = "{kubeconfig}"
	Certificate   Blank = "{certificate}"
	RuntimeUnit   Blank = "{runtime}"
)

// usual has the values of the blanks that nothing else fills.
var usual = map[Blank]string{
	WithAdmin:     "Config.Admin",
	WithRehearsal: "Config.Rehearse",
	WithMachine:   "Config.Machine",
	WithCA:        "Config.CAData",
	WithTimeout:   "Config.RequestTimeout",

	KubeletConfig: "/var/lib/kubelet/config.yaml",
	Kubeconfig:    "/etc/kubernetes/kubelet.conf",
	Certificate:   "/var/lib/kubelet/pki/kubelet-client-current.pem",
	RuntimeUnit:   "containerd",
}

var flagNames = map[Blank]string{
	WithAdmin:     "--kubeconfig",
	WithRehearsal: "--rehearse",
	WithMachine:   "--machine",
	WithCA:        "--ca-file",
	WithTimeout:   "--request-timeout",
}

type filling struct {
	blank  Blank
	values []string
}

// With returns the cause with a blank of its fix filled. The values must be safe to show.
// Empty ones are left out.
func (c Cause) With(blank Blank, values ...string) Cause {
	values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
	c.filled = append([]filling{{blank, values}}, c.filled...)
	return c
}

// A Wording says in whose terms a report is written. The zero value is those of a program that
// imports the library, and of a machine that has kubeadm's packages.
type Wording struct {
	// InCommand names the command's flags, and not the library's fields.
	InCommand bool
	// ClusterAPI says that Cluster API manages the node.
	ClusterAPI bool
	// Layout has what was learned from the machine.
	Layout map[Blank]string
	// NoSystemctl says that the machine does not have that program.
	NoSystemctl bool
}

type commandKey struct{}

// InCommand returns a context whose reports name the command's flags.
func InCommand(ctx context.Context) context.Context {
	return context.WithValue(ctx, commandKey{}, true)
}

// WordingOf returns the wording of a context's reports.
func WordingOf(ctx context.Context) Wording {
	return Wording{InCommand: ctx.Value(commandKey{}) != nil}
}

// Name returns what an option, or a part of the layout, is called.
func (w Wording) Name(blank Blank) string {
	if name := flagNames[blank]; w.InCommand && name != "" {
		return name
	}
	if name := w.Layout[blank]; name != "" {
		return name
	}
	return usual[blank]
}

var blankPattern = regexp.MustCompile(`\{[a-z-]+\}`)

// fix words the fix of a cause. If a command has a blank with no value, there are no commands at all,
// since the rest may do harm without it.
func (w Wording) fix(c Cause) string {
	if w.ClusterAPI && c.OnMachine != "" {
		return c.OnMachine
	}
	lines := strings.Split(c.Fix, "\n")
	prose := blankPattern.ReplaceAllStringFunc(lines[0], func(blank string) string {
		values := w.values(c, Blank(blank))
		if len(values) == 0 { // as in a manual: FILE
			return strings.ToUpper(strings.Trim(blank, "{}"))
		}
		return strings.Join(values, ", ")
	})
	var commands []string
	for _, template := range lines[1:] {
		filled := w.commands(c, template)
		if len(filled) == 0 {
			return withoutLeadIn(prose)
		}
		commands = append(commands, filled...)
	}
	if w.NoSystemctl && slices.ContainsFunc(commands, func(c string) bool { return strings.HasPrefix(c, "systemctl ") }) {
		return withoutLeadIn(prose) + " This machine has no systemctl, so use its own tools to do what these commands do: " +
			strings.Join(commands, "; ")
	}
	return strings.Join(append([]string{prose}, commands...), "\n")
}

func (w Wording) values(c Cause, blank Blank) []string {
	for _, f := range c.filled {
		if f.blank == blank {
			return f.values
		}
	}
	if name := w.Name(blank); name != "" {
		return []string{name}
	}
	return nil
}

// commands returns one command for each value of a template's blanks, and none if a blank has no value.
func (w Wording) commands(c Cause, template string) (commands []string) {
	count := 1
	for _, blank := range blankPattern.FindAllString(template, -1) {
		values := w.values(c, Blank(blank))
		if len(values) == 0 {
			return nil
		}
		count = max(count, len(values))
	}
	for i := range count {
		commands = append(commands, blankPattern.ReplaceAllStringFunc(template, func(blank string) string {
			values := w.values(c, Blank(blank))
			value := values[min(i, len(values)-1)]
			if Blank(blank) == Advice {
				return value
			}
			return quote.Shell(value)
		}))
	}
	return commands
}

// withoutLeadIn drops the sentence that leads to commands, such as "On that machine:". If that is the
// only sentence, it ends with a full stop instead.
func withoutLeadIn(prose string) string {
	if end := strings.LastIndex(prose, ". "); end >= 0 && strings.HasSuffix(prose, ":") {
		return prose[:end+1]
	}
	return strings.TrimSuffix(prose, ":") + "."
}
