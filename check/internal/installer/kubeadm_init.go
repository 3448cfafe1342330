package installer

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/commandline"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// KubeadmInit returns the reader of kubeadm init's command lines.
func KubeadmInit() reader.Reader { return &initCommands{} }

type initCommands struct{ models []*Model }

func (*initCommands) Kinds() string { return "a kubeadm init command" }

const (
	initSwitches = `dry-run help h skip-certificate-key-print skip-token-print upload-certs add-dir-header one-output
		skip-headers skip-log-headers`
	initLists = "apiserver-cert-extra-sans ignore-preflight-errors skip-phases"
	initFlags = `apiserver-advertise-address apiserver-bind-port apiserver-cert-extra-sans cert-dir certificate-key
		config control-plane-endpoint cri-socket feature-gates ignore-preflight-errors image-repository
		kubernetes-version node-name patches pod-network-cidr service-cidr service-dns-domain skip-phases
		token token-ttl rootfs v vmodule log-dir log-file log-file-max-size`
)

var verbosity = regexp.MustCompile(`\Av\d+\z`)

func (c *initCommands) Read(_ context.Context, f *reader.File) (bool, error) {
	if f.Taken || !f.Mentions("kubeadm") || f.Mentions("CustomResourceDefinition") { // whose descriptions are prose
		return false, nil
	}
	found, err := commandline.Init.Find(f.Text, f.Budget, func(line, _ int) string { return document.Place(f.Name, line) })
	if err != nil {
		return false, fmt.Errorf("%s: %w", quote.Text(f.Name), err)
	}
	found = slices.DeleteFunc(found, isProseOrPhase)
	anyLive := slices.ContainsFunc(found, func(c commandline.Command) bool { return !c.Commented })
	hashIsPrompt := len(found) > 0 && !anyLive && !f.Found && !f.Mentions("kubeadm join")
	for _, command := range found {
		if !command.Commented || hashIsPrompt {
			c.models, f.HasCommand = append(c.models, newInitCommand(f.Values(), command).model()), true
		}
	}
	return f.HasCommand, nil
}

// isProseOrPhase reports whether a mention of kubeadm init sets nothing.
func isProseOrPhase(c commandline.Command) bool {
	if len(c.Words) == 0 {
		return true
	}
	first := c.Words[0].Text
	if len(c.Words) > 1 && slices.Contains(strings.Fields(initSwitches), strings.TrimLeft(first, "-")) {
		return commandline.IsProse(c.Words[1].Text)
	}
	return !strings.HasPrefix(first, "-") && !placeholder.In(first)
}

func (c *initCommands) Check(ctx context.Context, list *findings.List) error {
	return checkModels(ctx, c.models, list)
}

type initCommand struct {
	*Model
	given map[string]document.Value
}

// newInitCommand judges the words as kubeadm's parser of flags does.
func newInitCommand(file *document.File, command commandline.Command) initCommand {
	c := initCommand{newModel(document.Scalar(file, command.Line, "kubeadm init", "")), map[string]document.Value{}}
	damaged := func(at, message string) {
		c.own.Error(kubejoin.CodeArgumentInvalid, at, message, "Correct the command; kubeadm init --help lists its flags.")
	}
	for _, d := range command.Damage {
		damaged(d.At, d.Message)
	}
	var words []string
	for _, word := range command.Words {
		words = append(words, word.Text)
	}
	switches := strings.Fields(initSwitches)
	flags, others := commandline.Flags(words, switches...)
	for _, f := range flags {
		at := document.Scalar(file, command.Line, "--"+quote.Text(f.Name), f.Value)
		written, _, _ := strings.Cut(words[f.Index], "=")
		_, notBoolean := strconv.ParseBool(f.Value)
		switch isSwitch := slices.Contains(switches, f.Name); {
		case placeholder.In(f.Name), verbosity.MatchString(f.Name), f.Name == "":
			continue
		case !isSwitch && !slices.Contains(strings.Fields(initFlags), f.Name):
			c.own.Error(kubejoin.CodeUnknownField, at.Subject(), "kubeadm init has no such flag",
				"Check its spelling against kubeadm init --help.")
			continue
		case strings.Contains(written, "_"):
			c.own.Error(kubejoin.CodeUnknownField, at.Subject(), "kubeadm refuses _ in a flag's name", "Write it with -.")
		case len(f.Name) > 1 && !strings.HasPrefix(written, "--") && !command.BadDashes:
			damaged(at.Subject(), "a flag begins with two hyphens")
		case isSwitch && notBoolean != nil && !placeholder.In(f.Value):
			damaged(at.Subject(), "its value is neither true nor false")
		case !isSwitch && f.Bare:
			damaged(at.Subject(), "it has no value")
			continue
		}
		switch f.Name { // the parser reads these each time that they are given
		case "v", "apiserver-bind-port":
			c.require(at, isNumber, "number", "Write a whole number.")
		case "token-ttl":
			c.require(at, isDuration, "duration", "Write one such as 24h, or 0.")
		}
		if earlier, again := c.given[f.Name]; again && slices.Contains(strings.Fields(initLists), f.Name) {
			at = document.Scalar(file, command.Line, at.Path(), earlier.Text()+","+f.Value)
		}
		c.given[f.Name] = at
	}
	c.Network.KubernetesVersion = c.read(version, c.get("kubernetes-version"), "")
	for _, f := range flags {
		if lost := kubeadm.LostFlag(f.Name); lost > 0 {
			severity := kubejoin.Warning
			if c.minor() >= lost {
				severity = kubejoin.Error
			}
			c.own.Add(severity, kubejoin.CodeUnknownField, c.get(f.Name).Subject(),
				fmt.Sprintf("kubeadm 1.%d and newer have no such flag", lost), "Remove it.")
		}
		if c.get("config").Exists() && c.get(f.Name).Exists() && !kubeadm.MayGoWithConfig(f.Name) {
			c.refuse(c.get(f.Name), refusal+"it cannot go with --config", "Move this setting into the file.")
		}
	}
	for _, i := range others {
		if placeholder.In(words[i]) {
			c.own.Skip("network/template", "%s has a variable or a branch, which may add arguments", c.root.Subject())
		} else if !commandline.IsProse(words[i]) {
			damaged(command.Words[i].At, "a word belongs to no flag; a value may have been split, or its flag lost")
		}
	}
	return c
}

func (c initCommand) get(name string) document.Value {
	if v, ok := c.given[name]; ok {
		return v
	}
	return c.root.Absent("--" + name)
}

// each returns the items of a flag's list.
func (c initCommand) each(name string) []string {
	return strings.FieldsFunc(literal(c.get(name)), func(r rune) bool { return r == ',' })
}

func (c initCommand) model() *Model {
	c.checkRun(c.root, kubeadm.Run{
		IgnoredChecks: c.each("ignore-preflight-errors"), SkippedPhases: c.each("skip-phases"),
	})
	c.checkNodeName(c.get("node-name"))

	n := &c.Network
	if c.get("config").Exists() {
		c.own.Skip("network/installer", "%s takes its settings from a file; give that file too", c.root.Subject())
		n.PodSubnet, n.ServiceSubnet = unknown, unknown
		return c.Model
	}
	n.PodSubnet, n.ServiceSubnet = c.read(pods, c.get("pod-network-cidr"), ""), c.read(services, c.get("service-cidr"), "")
	n.AdvertiseAddress = c.read(advertise, c.get("apiserver-advertise-address"), "")
	n.ControlPlaneEndpoint = c.read(endpoint, c.get("control-plane-endpoint"), "")
	c.origins[manager] = c.root.Absent("a file's controllerManager.extraArgs")
	c.checkVersion(c.get("kubernetes-version"))
	if !c.get("token").Is("") {
		c.checkToken(c.get("token"))
	}
	c.checkDomain(c.get("service-dns-domain"))
	if port := c.get("apiserver-bind-port"); isNumber(port.Text()) {
		c.checkPort(port)
	}
	c.checkCertificateKey(c.get("certificate-key"))
	c.checkAbsolute(c.get("cert-dir"))
	c.checkRepository(c.get("image-repository"))

	for _, name := range c.each("apiserver-cert-extra-sans") {
		c.checkCertificateName(strings.ToLower(name), c.get("apiserver-cert-extra-sans"))
	}
	for _, gate := range c.each("feature-gates") {
		name, value, _ := strings.Cut(gate, "=")
		c.checkGate(strings.TrimSpace(name), c.get("feature-gates"))
		if _, err := strconv.ParseBool(strings.TrimSpace(value)); err != nil {
			c.refuse(c.get("feature-gates"), refusal+"a gate is neither true nor false", "Write NAME=true or NAME=false.")
		}
	}
	return c.Model
}
