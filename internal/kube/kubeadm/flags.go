package kubeadm

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/commandline"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A Command is one of kubeadm's, with the flags that it has beside the common ones.
type Command struct {
	verb, switches, others string
	// damaged is the cause of a command line that its parser refuses, and badValue that of a number or a duration.
	damaged, badValue cause.Cause
}

// The commands that are read.
var (
	Init = Command{"init", "skip-certificate-key-print skip-token-print upload-certs help h",
		`apiserver-cert-extra-sans cert-dir control-plane-endpoint feature-gates image-repository kubernetes-version
		pod-network-cidr service-cidr service-dns-domain token-ttl`, cause.ArgumentInvalid, cause.InstallerRefuses}
	Join = Command{"join", "control-plane discovery-token-unsafe-skip-ca-verification",
		"discovery-file discovery-token discovery-token-ca-cert-hash tls-bootstrap-token",
		cause.JoinCommandDamaged, cause.JoinCommandDamaged}
)

const (
	commonSwitches = " dry-run add-dir-header one-output skip-headers skip-log-headers"
	commonFlags    = ` apiserver-advertise-address apiserver-bind-port certificate-key config cri-socket node-name patches
		ignore-preflight-errors skip-phases token rootfs v vmodule log-dir log-file log-file-max-size`
)

// IsSwitch reports whether the command has a flag of that name that takes no value.
func (c Command) IsSwitch(name string) bool {
	return slices.Contains(strings.Fields(c.switches+commonSwitches), name)
}

// Has reports whether the command has a flag.
func (c Command) Has(name string) bool {
	return c.IsSwitch(name) || slices.Contains(strings.Fields(c.others+commonFlags), name)
}

// A Flag is one that the command has. Lost says that damage, which has been reported, took its value.
type Flag struct {
	Name, Value, At string
	Lost            bool
}

var (
	verbosity = regexp.MustCompile(`\A-v[0-9]+\z`)
	// HostAndPort matches a word that may be an endpoint.
	HostAndPort = regexp.MustCompile(`.:[0-9]`)
)

// Read judges a command line as kubeadm's parser does. others are the words of no flag.
func (c Command) Read(line commandline.Command, list *findings.List) (flags []Flag, others []commandline.Word) {
	for _, d := range line.Damage {
		list.Found(c.damaged, d.At, d.Message)
	}
	for rest := line.Words; len(rest) > 0; {
		word := rest[0]
		rest = rest[1:]
		written, value, hasValue := strings.Cut(strings.TrimLeft(word.Text, "-"), "=")
		name := strings.ReplaceAll(written, "_", "-")
		f := Flag{name, value, word.At + ": --" + name, false}
		valueFollows := len(rest) > 0 && !strings.HasPrefix(rest[0].Text, "-")
		damaged := func(message string) { list.Found(c.damaged, f.At, message) }
		switch {
		case verbosity.MatchString(word.Text), word.Text == "--":
			continue
		case !strings.HasPrefix(word.Text, "-"):
			others = append(others, word)
			continue
		case !c.Has(name):
			c.judgeUnknown(name, word.At, list)
			if !hasValue && valueFollows && (len(others) > 0 || !HostAndPort.MatchString(rest[0].Text)) {
				rest = rest[1:]
			}
			continue
		case name != written:
			list.Found(
				cause.FlagMisspelt.As(kubejoin.Error).With(cause.Flag, "--"+name),
				word.At,
				"kubeadm refuses _ in a flag's name",
			)
		case len(name) > 1 && !strings.HasPrefix(word.Text, "--"+name) && !line.BadDashes:
			line.BadDashes = true
			damaged("a flag begins with exactly two hyphens")
		}
		switch {
		case hasValue:
		case c.IsSwitch(name):
			f.Value = "true"
		case valueFollows:
			f.Value, rest = rest[0].Text, rest[1:]
		case len(rest) > 0:
			f.Lost = true
			damaged("it has no value, as when a variable is empty, so kubeadm would swallow the next flag as its value")
		case name != "certificate-key" || c.verb != Join.verb: // which is reported as empty
			f.Lost = true
			if !line.CutOff {
				damaged("the command ends before this flag's value")
			}
		}
		if of, flaw := c.flawOf(f); flaw != "" && !f.Lost && !placeholder.In(f.Value) {
			f.Lost = true
			list.Found(of, f.At, "its value is "+flaw)
		}
		flags = append(flags, f)
	}
	judgeLost(flags, list)
	return flags, others
}

// StrayWord is the message for a word of no flag that the command cannot take.
const StrayWord = "a word belongs to no flag; a value may have been split, or its flag lost"

func (c Command) flawOf(f Flag) (cause.Cause, string) {
	_, notBoolean := strconv.ParseBool(f.Value)
	_, notNumber := strconv.ParseInt(f.Value, 0, 32)
	_, notDuration := time.ParseDuration(f.Value)
	switch {
	case c.IsSwitch(f.Name) && notBoolean != nil:
		return c.damaged, "neither true nor false"
	case (f.Name == "v" || f.Name == "apiserver-bind-port") && notNumber != nil:
		return c.badValue, "no number"
	case f.Name == "token-ttl" && notDuration != nil:
		return c.badValue, "no duration such as 24h"
	}
	return c.damaged, ""
}

// judgeLost finds the logging flags that the named release has lost.
func judgeLost(flags []Flag, list *findings.List) {
	minor := 0
	for _, f := range flags {
		if f.Name == "kubernetes-version" {
			minor = Minor(f.Value)
		}
	}
	for _, f := range flags {
		if lost := lostFlag(f.Name); lost > 0 {
			list.Add(cause.FlagRemoved.ErrorIf(minor >= lost).At(f.At,
				"kubeadm 1.%d and newer have no such flag", lost))
		}
	}
}

// JudgeBesideConfig finds the flags that kubeadm refuses if --config is among them.
func JudgeBesideConfig(c cause.Cause, flags []Flag, list *findings.List) {
	allowed := strings.Fields("config ignore-preflight-errors dry-run node-name upload-certs rootfs v log-file")
	for _, f := range flags {
		if !strings.HasPrefix(f.Name, "skip-") && !slices.Contains(allowed, f.Name) &&
			slices.ContainsFunc(flags, func(f Flag) bool { return f.Name == "config" }) {
			list.Found(c, f.At, cause.FlagBesideConfig.Means)
		}
	}
}

func (c Command) judgeUnknown(flag, at string, list *findings.List) {
	if placeholder.In(flag) {
		list.Skip(c.verb+"/arguments", "%s is still a template", at)
		return
	}
	list.Found(cause.FlagUnknown.As(kubejoin.Error).With(cause.Value, c.verb), at,
		"kubeadm "+c.verb+" has no flag "+quote.Name(flag))
}
