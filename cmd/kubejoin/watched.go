package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/intake"
)

// What watch reads from the command line that it runs.

// configOf returns the name and the content of the file that --config names, and the other arguments.
// It reads no pipe, since that would take the input away from the command.
func configOf(args []string) (name string, data []byte, rest []string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&name, "config", "", "")
	own, rest := split(flags, args)
	_ = flags.Parse(own) // kubeadm says what is wrong with its arguments
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(name, "/dev/") {
		data, _ = intake.ReadFile(name)
	}
	return name, data, rest
}

// joinOf returns the join of a command line, so that its cluster can be asked too. It is zero if the
// command is no join, or cannot be read.
func joinOf(ctx context.Context, args []string) joinconfig.Params {
	at := slices.Index(args, "join")
	if at < 1 {
		return joinconfig.Params{}
	}
	name, data, rest := configOf(args[at+1:])
	params, report, err := joinconfig.ParseFile(ctx, name, data, rest)
	if cmp.Or(err, report.Err(), params.Check().Err()) != nil {
		return joinconfig.Params{}
	}
	return params
}

// makesNode reports whether a Node is to come if the command succeeds. None comes of help, of a
// single phase, or of a dry run.
func makesNode(args []string) bool {
	name, data, _ := configOf(args)
	isDryRun := false
	if file, err := document.Parse(name, charset.Decode(data)); err == nil {
		isDryRun = slices.ContainsFunc(file.Documents, func(doc document.Value) bool { return doc.Get("dryRun").Bool(false) })
	}
	for _, word := range args {
		flag, value, hasValue := strings.Cut(word, "=")
		isOn, _ := strconv.ParseBool(value)
		isOn = isOn || !hasValue
		switch {
		case word == "phase", word == "help", isOn && (flag == "--help" || flag == "-h"):
			return false
		case flag == "--dry-run":
			isDryRun = isDryRun || isOn
		}
	}
	return !isDryRun
}
