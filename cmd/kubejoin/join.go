package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/inspect"
)

const joinFlags = `

It takes every flag of kubeadm join. These matter:
  --token, --discovery-token, --tls-bootstrap-token, --discovery-file,
  --discovery-token-ca-cert-hash, --discovery-token-unsafe-skip-ca-verification,
  --node-name, --control-plane, --certificate-key`

// A join is what the command line says of a node.
type join struct {
	params joinconfig.Params
	report kubejoin.Report
}

// takeJoin makes a command that reads kubeadm join's flags beside its own.
// Package joinconfig parses those, so that damage is named as it is in a file.
func takeJoin(cmd *cobra.Command, run func(*cobra.Command, join) error) *cobra.Command {
	config := cmd.Flags().String("config", "",
		"read the join from this `file`, or - for standard input: a join command, JoinConfiguration, cloud-init, Ignition or bootstrap Secret")
	cmd.Long += joinFlags
	cmd.DisableFlagParsing = true
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		flags := cmd.Flags()
		flags.AddFlagSet(cmd.InheritedFlags())
		own, kubeadms := split(flags, args)
		if err := flags.Parse(own); err != nil {
			return err
		}
		if help, _ := flags.GetBool("help"); help {
			return cmd.Help()
		}
		flags.Visit(func(f *pflag.Flag) {
			if value := f.Value.String(); value == "" || f.Value.Type() == "duration" && value[0] == '-' {
				err = errors.New("the value of --" + f.Name + " is empty or negative")
			}
		})
		var in inspect.Input
		if *config != "" && err == nil {
			in, err = inspect.Read(*config, cmd.InOrStdin())
		}
		if err != nil {
			return err
		}
		var j join
		if j.params, j.report, err = inspect.ParseJoin(in, kubeadms); err != nil {
			return err
		}
		for _, f := range j.report.Findings {
			if f.Code == kubejoin.CodeUnknownField && strings.HasPrefix(f.Subject, "argument ") {
				return errors.New(f.Subject + ": " + f.Message + ", and neither is " + cmd.CommandPath() + "; see --help")
			}
		}
		return run(cmd, j)
	}
	return cmd
}

// split takes the command's own flags out. Each leaves a "--", which the other
// parser passes over, so that positions stay true.
func split(flags *pflag.FlagSet, args []string) (own, rest []string) {
	rest = slices.Clone(args)
	for i := 0; i < len(args); i++ {
		var flag *pflag.Flag
		name, _, hasValue := strings.Cut(args[i], "=")
		if long, ok := strings.CutPrefix(name, "--"); ok {
			flag = flags.Lookup(long)
		} else if len(name) >= 2 && name[0] == '-' {
			flag, hasValue = flags.ShorthandLookup(name[1:2]), len(args[i]) > 2
		}
		if flag == nil {
			continue
		}
		own, rest[i] = append(own, args[i]), "--"
		if !hasValue && flag.NoOptDefVal == "" && i+1 < len(args) {
			i++
			own, rest[i] = append(own, args[i]), "--"
		}
	}
	return own, rest
}

// without returns a report without the findings that drop picks.
func without(report kubejoin.Report, drop func(kubejoin.Finding) bool) kubejoin.Report {
	report.Findings = slices.DeleteFunc(slices.Clone(report.Findings), drop)
	return report
}

func isIncomplete(f kubejoin.Finding) bool { return f.Code == kubejoin.CodeJoinParamsIncomplete }

// located reports whether the join says where its cluster is.
func (j join) located() bool { return j.params.Endpoint != "" || j.params.DiscoveryFile != "" }

// empty reports whether nothing was given that locates a cluster, or was meant to.
func (j join) empty() bool {
	return !j.located() && j.report.Complete() && without(j.report, isIncomplete).Err() == nil
}
