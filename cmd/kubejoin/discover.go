package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
)

type discoverer struct {
	timeout, requestTimeout time.Duration
	trustBundle             bool
}

func newDiscover(out *output) *cobra.Command {
	d := &discoverer{}
	cmd := &cobra.Command{
		Use:   "discover [HOST:PORT] [kubeadm join's flags]",
		Short: "Discover a cluster and print the bootstrap kubeconfig",
		Long: `Discover and verify a cluster as kubeadm join does, and print the bootstrap
kubeconfig. It holds the token, so keep it from other users.`,
		Example: "  (umask 077; kubejoin discover --config join.yaml > bootstrap-kubelet.conf)",
	}
	flags := cmd.Flags()
	flags.DurationVar(&d.timeout, "timeout", 0,
		"how long to keep trying each of the two fetches (default: that of --config, or 5m)")
	flags.DurationVar(&d.requestTimeout, "request-timeout", 10*time.Second, "how long to wait for each answer")
	flags.BoolVar(&d.trustBundle, "insecure-trust-bundle", false,
		"let any CA in cluster-info verify the server once one matches a hash, as kubeadm does")
	return takeJoin(cmd, func([]string) {}, func(cmd *cobra.Command, j join) error {
		if j.empty() {
			return errors.New("give the arguments of kubeadm join, or --config; see kubejoin discover --help")
		}
		// Standard output is for the kubeconfig, or for a report that a program asked for.
		reportTo := cmd.ErrOrStderr()
		if out.format == formatJSON {
			reportTo = cmd.OutOrStdout()
		}
		given := view{Report: j.report}
		given.Checked = nil
		if j.params.Check().Err() == nil && !slices.ContainsFunc(given.Skipped, isOfDiscovery) {
			given.Checked = []kubejoin.Observation{{Check: "parameters", Saw: "what discovery needs is well formed"}}
		}
		if out.Outcome(given.Report) != kubejoin.Clean {
			return out.print(reportTo, given)
		}
		for _, f := range j.report.Findings {
			cmd.PrintErrln(f)
		}
		wait := &progress{to: cmd.ErrOrStderr()}
		result, err := d.discover(cmd.Context(), j, func(failure *discovery.Error) {
			wait.note("Trying again: " + failure.Error())
		})
		if failure := new(*discovery.Error); errors.As(err, failure) {
			return out.print(reportTo, view{Report: kubejoin.Report{Findings: []kubejoin.Finding{{
				Code: (*failure).Code, Severity: kubejoin.Error, Subject: "discovery", Message: (*failure).Err.Error(),
				Fix: `For the cause, run the same command with "diagnose" in place of "discover".`,
			}}}})
		} else if err != nil {
			return err
		}
		kubeconfig, err := result.Kubeconfig(j.params.BootstrapToken())
		if err == nil && out.format == formatJSON {
			kubeconfig, err = yaml.YAMLToJSON(kubeconfig)
		}
		if err == nil {
			_, err = cmd.OutOrStdout().Write(kubeconfig)
		}
		return err
	})
}

func (d *discoverer) discover(ctx context.Context, j join, onRetry func(*discovery.Error)) (*discovery.Result, error) {
	config := j.params.DiscoveryConfig()
	config.Backoff, config.OnRetry, config.RequestTimeout, config.InsecureTrustBundle = discovery.FastBackoff(),
		onRetry, d.requestTimeout, d.trustBundle
	config.Timeout = cmp.Or(d.timeout, config.Timeout)
	if j.params.DiscoveryFile == "" {
		return discovery.Discover(ctx, config)
	}
	return discovery.DiscoverFile(ctx, discovery.FileConfig{
		Location: j.params.DiscoveryFile, Backoff: config.Backoff, OnRetry: onRetry, Timeout: config.Timeout,
		RequestTimeout: d.requestTimeout,
	})
}

// isOfDiscovery reports whether a skip is of a template in a value that discovery needs.
func isOfDiscovery(s kubejoin.Skip) bool {
	needed := "endpoint token pin discovery-token-unsafe-skip-ca-verification discovery-file config"
	return slices.Contains(strings.Fields(needed), strings.TrimPrefix(s.Check, "join/"))
}
