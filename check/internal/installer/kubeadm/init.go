package kubeadm

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/check/internal/installer"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/commandline"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Init returns the reader of kubeadm init's command lines.
func Init() reader.Reader { return &initCommands{} }

type initCommands struct{ models []*installer.Model }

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
			c.models, f.HasCommand = append(c.models, newInitCommand(f.Values(), command).model(f.WritesConfig)), true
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
	if c.InScript {
		return first == "phase"
	}
	if len(c.Words) > 1 && kubeadm.Init.IsSwitch(strings.TrimLeft(first, "-")) {
		return commandline.IsProse(c.Words[1].Text)
	}
	return !strings.HasPrefix(first, "-") && !placeholder.In(first)
}

func (c *initCommands) Check(ctx context.Context, list *findings.List) error {
	return installer.CheckModels(ctx, c.models, list)
}

type initCommand struct {
	*installer.Model
	given map[string]document.Value
}

func newInitCommand(file *document.File, command commandline.Command) initCommand {
	c := initCommand{
		installer.NewModel(document.Scalar(file, command.Line, "kubeadm init", "")),
		map[string]document.Value{},
	}
	flags, others := kubeadm.Init.Read(command, &c.Own)
	kubeadm.JudgeBesideConfig(cause.InitFlagBesideConfig, flags, &c.Own)
	for _, f := range flags {
		isList := slices.Contains([]string{"apiserver-cert-extra-sans", "ignore-preflight-errors", "skip-phases"}, f.Name)
		if earlier, again := c.given[f.Name]; again && isList {
			f.Value = earlier.Text() + "," + f.Value
		}
		if !f.Lost {
			c.given[f.Name] = document.Scalar(file, command.Line, "--"+f.Name, f.Value)
		}
	}
	c.Network.KubernetesVersion = c.Read(installer.Version, c.get("kubernetes-version"), "")
	for _, word := range others {
		if placeholder.In(word.Text) {
			c.Own.Skip("network/template", "%s has a variable or a branch, which may add arguments", c.Root.Subject())
		} else if !commandline.IsProse(word.Text) || command.InScript || command.StartsLine && len(others) == 1 {
			c.Own.Found(cause.ArgumentInvalid, word.At, kubeadm.StrayWord)
		}
	}
	return c
}

func (c initCommand) get(name string) document.Value {
	if v, ok := c.given[name]; ok {
		return v
	}
	return c.Root.Absent("--" + name)
}

// each returns the items of a flag's list.
func (c initCommand) each(name string) []string {
	return strings.FieldsFunc(installer.Literal(c.get(name)), func(r rune) bool { return r == ',' })
}

// model returns what the command sets. hasConfig says that the file of its --config is read too.
func (c initCommand) model(hasConfig bool) *installer.Model {
	c.CheckRun(c.Root, kubeadm.Run{
		IgnoredChecks: c.each("ignore-preflight-errors"), SkippedPhases: c.each("skip-phases"),
	})
	c.CheckNodeName(c.get("node-name"))

	n := &c.Network
	if c.get("config").Exists() {
		if !hasConfig {
			c.Own.Skip("network/installer", "%s takes its settings from a file; give that file too", c.Root.Subject())
		}
		n.PodSubnet, n.ServiceSubnet = installer.Unknown, installer.Unknown
		return c.Model
	}
	n.PodSubnet, n.ServiceSubnet = c.Read(installer.Pods, c.get("pod-network-cidr"), ""), c.Read(installer.Services,
		c.get("service-cidr"), "")
	n.AdvertiseAddress = c.Read(installer.Advertise, c.get("apiserver-advertise-address"), "")
	n.ControlPlaneEndpoint = c.Read(installer.Endpoint, c.get("control-plane-endpoint"), "")
	c.Origins[installer.Manager] = c.Root.Absent("a file's controllerManager.extraArgs")
	c.CheckVersion(c.get("kubernetes-version"))
	if !c.get("token").Is("") {
		c.CheckToken(c.get("token"))
	}
	c.CheckDomain(c.get("service-dns-domain"))
	c.CheckPort(c.get("apiserver-bind-port"))
	c.CheckCertificateKey(c.get("certificate-key"))
	c.CheckAbsolute(c.get("cert-dir"))
	c.CheckRepository(c.get("image-repository"))

	for _, name := range c.each("apiserver-cert-extra-sans") {
		c.CheckCertificateName(strings.ToLower(name), c.get("apiserver-cert-extra-sans"))
	}
	for _, gate := range c.each("feature-gates") {
		name, value, _ := strings.Cut(gate, "=")
		c.CheckGate(strings.TrimSpace(name), c.get("feature-gates"))
		if _, err := strconv.ParseBool(strings.TrimSpace(value)); err != nil {
			c.Refuse(c.get("feature-gates"), kubeadm.Refuses+"a gate is neither true nor false",
				"Write NAME=true or NAME=false.")
		}
	}
	return c.Model
}
