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
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/internal/version"
)

// A Runner runs a program on another machine, as root, through the caller's own connection.
// argv[0] is "kubejoin", which it may turn into a path or put behind sudo. No word holds a secret or
// needs quoting for a shell. err is for a program that could not be run, not for its exit status.
type Runner func(ctx context.Context, argv []string, stdin []byte) (stdout, stderr []byte, exit int, err error)

// Remote is [Run] for another machine, which needs the kubejoin command of this release.
//
// The node's and the machine's views come from there, and the join travels on standard input. With
// no join, that machine says what it joined. The admin's view comes from here, and no admin
// credentials leave this process. Config.Machine must be nil. Without a command there that answers, it is an error.
func Remote(ctx context.Context, run Runner, config Config) (kubejoin.Report, error) {
	if run == nil || config.Machine != nil {
		return kubejoin.Report{}, errors.New("diagnose: a remote diagnosis needs a Runner, and no Machine")
	}
	if config.given().IsMalformed() {
		return Run(ctx, config) // it says so, and asks nobody
	}
	var here kubejoin.Report
	var hereErr error
	var wg sync.WaitGroup
	if config.Admin != nil && (config.given().Join || config.Node != "") {
		wg.Go(func() { here, hereErr = Run(ctx, config.adminOnly()) })
	}
	there, err := config.runThere(ctx, run)
	if wg.Wait(); ctx.Err() != nil || hereErr != nil {
		return kubejoin.Report{}, cmp.Or(ctx.Err(), hereErr)
	} else if err != nil {
		return kubejoin.Report{}, fmt.Errorf("diagnose: on the other machine: %w", err)
	}
	return checks.Combine(there, here, cause.WordingOf(ctx)), nil
}

// adminOnly returns a configuration that dials nothing but the admin's server.
func (c Config) adminOnly() Config {
	c.Admin, c.OffNetwork, c.Rehearse, c.LookupHost = rest.CopyConfig(c.Admin), true, false, nil
	if c.Admin.Dial == nil {
		if c.Admin.Dial = c.Dial; c.Dial == nil {
			c.Admin.Dial = (&net.Dialer{}).DialContext
		}
	}
	c.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
	if c.Join.DiscoveryFile != "" { // it is on that machine
		c.Join.DiscoveryFile, c.Join.Token = "", c.Join.BootstrapToken()
	}
	return c
}

func (c Config) runThere(ctx context.Context, run Runner) (report kubejoin.Report, err error) {
	argv, join := []string{"kubejoin", "diagnose", "--output=json"}, c.Join
	var stdin []byte
	if join.Endpoint != "" || join.DiscoveryFile != "" {
		join.RootFS, join.DryRun = "", false
		if stdin, err = join.JoinConfiguration(joinconfig.V1beta4); err != nil {
			return report, err
		}
		argv = append(argv, "--config=-")
	}
	withoutKubeadm := c.WithoutKubeadm || c.WithoutDiscovery
	for _, option := range []struct {
		flag  string
		given bool
	}{
		{"--machine", !withoutKubeadm}, {"--without-kubeadm", withoutKubeadm}, {"--without-discovery", c.WithoutDiscovery},
		{"--rehearse", c.Rehearse}, {"--until-registered", c.UntilRegistered},
		{fmt.Sprintf("--request-timeout=%dms", c.RequestTimeout.Milliseconds()), c.RequestTimeout >= time.Millisecond},
		{fmt.Sprintf("--grace=%dms", max(c.Grace, 0).Milliseconds()), c.Grace != 0},
	} {
		if option.given {
			argv = append(argv, option.flag)
		}
	}
	stdout, stderr, exit, err := run(ctx, argv, stdin)
	safe := func(text string) string {
		return quote.Text(
			quote.Redact(text, join.Token.RevealSecret(), join.TLSBootstrapToken.RevealSecret(), join.CertificateKey.Reveal()))
	}
	if err != nil {
		return report, fmt.Errorf("kubejoin could not be run: %w", quote.Error(err))
	}
	var head struct{ Release string }
	body := stdout[max(0, bytes.Index(stdout, []byte("{"))):] // a login may print a banner
	if json.Unmarshal(body, &head) != nil || json.Unmarshal(body, &report) != nil {
		return report, fmt.Errorf("kubejoin %s must be installed, and it gave no report: exit status %d: %s", version.Release,
			exit, safe(strings.TrimSpace(string(stderr))))
	} else if head.Release != version.Release {
		return report, fmt.Errorf("kubejoin is of %s, and this library of %s; install that",
			safe(cmp.Or(head.Release, "an earlier release")), version.Release)
	} else if outcome := (kubejoin.Gate{}).Outcome(report); int(outcome) != exit {
		return report, fmt.Errorf("kubejoin's report does not go with its exit status, %d", exit)
	}
	return report, nil
}
