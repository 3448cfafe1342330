package installer

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/cause"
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
	if len(c.Words) > 1 && kubeadm.Init.IsSwitch(strings.TrimLeft(first, "-")) {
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

func newInitCommand(file *document.File, command commandline.Command) initCommand {
	c := initCommand{newModel(document.Scalar(file, command.Line, "kubeadm init", "")), map[string]document.Value{}}
	flags, others := kubeadm.Init.Read(command, &c.own)
	kubeadm.JudgeBesideConfig(cause.InstallerRefuses, flags, &c.own)
	for _, f := range flags {
		isList := slices.Contains([]string{"apiserver-cert-extra-sans", "ignore-preflight-errors", "skip-phases"}, f.Name)
		if earlier, again := c.given[f.Name]; again && isList {
			f.Value = earlier.Text() + "," + f.Value
		}
		if !f.Lost {
			c.given[f.Name] = document.Scalar(file, command.Line, "--"+f.Name, f.Value)
		}
	}
	c.Network.KubernetesVersion = c.read(version, c.get("kubernetes-version"), "")
	for _, word := range others {
		if placeholder.In(word.Text) {
			c.own.Skip("network/template", "%s has a variable or a branch, which may add arguments", c.root.Subject())
		} else if !commandline.IsProse(word.Text) {
			c.own.Found(cause.ArgumentInvalid, word.At, kubeadm.StrayWord)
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
	c.checkPort(c.get("apiserver-bind-port"))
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
			c.refuse(c.get("feature-gates"), kubeadm.Refuses+"a gate is neither true nor false", "Write NAME=true or NAME=false.")
		}
	}
	return c.Model
}
