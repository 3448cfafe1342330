package diagnose

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/remote"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A Runner runs a program on another machine, as root, through the caller's own connection.
// argv[0] is "kubejoin", which it may turn into a path or put behind sudo. No word holds a secret or
// needs quoting for a shell. err is for a program that could not be run, not for its exit status.
type Runner func(ctx context.Context, argv []string, stdin []byte) (stdout, stderr []byte, exit int, err error)

// Remote is [Run] for another machine, which needs the kubejoin command of this release.
//
// The join parameters go there on standard input, so the token does not appear in ps. With
// no join, that machine says what it joined. The admin's view comes from here, and no admin
// credentials leave this process. Config.Machine must be nil, and Proxy, Dial, LookupHost, Now and Logger
// hold only for this process. Without a command there that answers, it is an error.
func Remote(ctx context.Context, run Runner, config Config) (kubejoin.Report, error) {
	if run == nil || config.Machine != nil {
		return kubejoin.Report{}, errors.New("diagnose: a remote diagnosis needs a Runner, and no Machine")
	}
	if config.given().IsMalformed() {
		return Run(ctx, config) // it says so, and asks nobody
	}
	if config.asksMoreOfCluster() && !config.locatesCluster() && config.Admin == nil {
		return kubejoin.Report{}, errors.New(
			"diagnose: a token, Groups, Expectations and CAData need an endpoint, a discovery file or an admin configuration")
	}
	var here kubejoin.Report
	var hereErr error
	var wg sync.WaitGroup
	if config.Admin != nil && (config.hasJoin() || config.asksMoreOfCluster() || config.Node != "") {
		wg.Go(func() { here, hereErr = Run(ctx, config.adminOnly()) })
	}
	there, err := config.runThere(ctx, run)
	wg.Wait()
	if ctx.Err() != nil || hereErr != nil {
		return kubejoin.Report{}, cmp.Or(ctx.Err(), hereErr)
	} else if err != nil {
		return kubejoin.Report{}, fmt.Errorf("diagnose: on the other machine: %w", err)
	}
	return checks.Combine(there, here, cause.WordingOf(ctx)), nil
}

// asksMoreOfCluster reports whether the configuration has something that only a look at a join can apply.
func (c Config) asksMoreOfCluster() bool {
	return !c.Join.BootstrapToken().IsZero() || len(c.Groups)+len(c.Expectations)+len(c.CAData) > 0
}

// adminOnly returns a configuration that dials nothing but the admin's server.
func (c Config) adminOnly() Config {
	c.Admin, c.OffNetwork, c.Rehearse, c.LookupHost = rest.CopyConfig(c.Admin), true, false, nil
	if c.Admin.Dial == nil {
		c.Admin.Dial = c.Dial
	}
	if c.Admin.Dial == nil {
		c.Admin.Dial = (&net.Dialer{}).DialContext
	}
	c.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
	if c.Join.DiscoveryFile != "" { // it is on that machine
		c.Join.DiscoveryFile, c.Join.Token = "", c.Join.BootstrapToken()
	}
	return c
}

func (c Config) runThere(ctx context.Context, run Runner) (kubejoin.Report, error) {
	argv, stdin, err := c.command()
	if err != nil {
		return kubejoin.Report{}, err
	}
	join := c.Join
	secrets := []string{join.Token.RevealSecret(), join.TLSBootstrapToken.RevealSecret(), join.CertificateKey.Reveal()}
	stdout, stderr, exit, err := run(ctx, argv, stdin)
	if err != nil {
		return kubejoin.Report{}, fmt.Errorf("kubejoin could not be run: %w", quote.Error(err, secrets...))
	}
	report, release, isFound := findReport(stdout)
	switch {
	case !isFound:
		said := cmp.Or(strings.TrimSpace(string(stderr)), strings.TrimSpace(string(stdout)), "it printed nothing")
		return report, noReport(exit, quote.Text(quote.Redact(said, secrets...)))
	case release != remote.Release:
		return report, fmt.Errorf("kubejoin is of %s, and this library of %s; install that",
			quote.Text(cmp.Or(release, "an earlier release")), remote.Release)
	case int(kubejoin.Gate{}.Outcome(report)) != exit:
		return report, fmt.Errorf("kubejoin's report does not go with its exit status, %d", exit)
	}
	return report, nil
}

func noReport(exit int, said string) error {
	const notExecutable, notFound = 126, 127 // as a shell says
	if exit == notExecutable || exit == notFound {
		return fmt.Errorf("kubejoin %s must be installed: exit status %d: %s", remote.Release, exit, said)
	}
	return fmt.Errorf("no report came: exit status %d: %s", exit, said)
}

// command returns the command that asks the configuration's question on the other machine.
func (c Config) command() (argv []string, stdin []byte, err error) {
	argv = []string{"kubejoin", "diagnose", "--output=json"}
	if c.locatesCluster() {
		join := c.Join
		join.RootFS, join.DryRun = "", false
		if stdin, err = join.JoinConfiguration(joinconfig.V1beta4); err != nil {
			return nil, nil, err
		}
		argv = append(argv, "--config=-")
	}
	question := remote.Question{
		ClusterAPI: c.ClusterAPI, Groups: c.Groups, CAData: c.CAData, ControllerManagerArgs: c.ControllerManagerArgs,
	}
	if len(c.Expectations) > 0 {
		if question.Expectations, err = json.Marshal(c.Expectations); err != nil {
			return nil, nil, fmt.Errorf("the expectations: %w", err)
		}
	}
	add := func(isGiven bool, flag string) {
		if isGiven {
			argv = append(argv, flag)
		}
	}
	withoutKubeadm := c.WithoutKubeadm || c.WithoutDiscovery
	add(!withoutKubeadm, "--machine")
	add(withoutKubeadm, "--without-kubeadm")
	add(c.WithoutDiscovery, "--without-discovery")
	add(c.Rehearse, "--rehearse")
	add(c.UntilRegistered, "--until-registered")
	add(c.RequestTimeout >= time.Millisecond, fmt.Sprintf("--request-timeout=%dms", c.RequestTimeout.Milliseconds()))
	add(c.Grace != 0, fmt.Sprintf("--grace=%dms", max(c.Grace, 0).Milliseconds()))
	add(question.Encode() != "", "--"+remote.Flag+"="+question.Encode())
	return argv, stdin, nil
}

// findReport finds the command's report in its output. A login may print anything before it and after it,
// JSON too. The report of an earlier release has no release.
func findReport(output []byte) (report kubejoin.Report, release string, isFound bool) {
	const mostTries = 1000
	for range mostTries {
		start := bytes.IndexByte(output, '{')
		if start < 0 {
			break
		}
		var candidate struct {
			kubejoin.Report
			Release string
		}
		decoder := json.NewDecoder(bytes.NewReader(output[start:]))
		if decoder.Decode(&candidate) != nil {
			output = output[start+1:]
			continue
		}
		output = output[start+int(decoder.InputOffset()):]
		if isReport := candidate.Findings != nil || candidate.Checked != nil; isReport {
			return candidate.Report, candidate.Release, true
		}
	}
	return kubejoin.Report{}, "", false
}
