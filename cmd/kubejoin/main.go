// Command kubejoin says why a node cannot join its cluster, discovers a cluster
// as kubeadm does, and checks installer files offline. See docs/command.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// An exit is the error of a command that has already said all there is to say.
type exit int

const (
	exitFound          = exit(kubejoin.Failed)
	exitUsage     exit = 2
	exitUnchecked      = exit(kubejoin.Inconclusive)
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// version is set by make dist.
var version string

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	status := exitUsage
	if err := root.ExecuteContext(ctx); err == nil {
		return 0
	} else if !errors.As(err, &status) {
		_, _ = fmt.Fprintln(stderr, "kubejoin:", quote.Printable(quote.Redact(err.Error())))
	}
	return int(status)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubejoin",
		Short: "Say why a Kubernetes node cannot join, or is not Ready",
		Long: `kubejoin says why a Kubernetes node cannot join, or is not Ready.
Without --rehearse, it changes nothing.

Exit status: 0 no error found; 1 an error found; 2 bad usage or unreadable input;
3 no verdict or, with --strict, a check was skipped.`,
		Version:            buildVersion(),
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true,
		CompletionOptions:  cobra.CompletionOptions{DisableDefaultCmd: true},
		Args:               cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("unknown command; see kubejoin --help")
			}
			cmd.PrintErr(cmd.UsageString())
			return exitUsage
		},
	}
	out := &output{}
	out.addFlags(root.PersistentFlags())
	root.SetVersionTemplate("kubejoin {{.Version}}\n")
	root.AddCommand(newDiagnose(out), newWatch(out), newExplain(out), newDiscover(out), newCheck(out))
	root.SetHelpCommand(&cobra.Command{
		Use: "help [COMMAND]", Short: "Show the help of a command",
		RunE: func(_ *cobra.Command, topic []string) error {
			cmd, rest, err := root.Find(topic)
			if err != nil || len(rest) > 0 { // it is not repeated, since it may be a secret
				return errors.New("there is no such help topic; see kubejoin --help")
			}
			cmd.InitDefaultHelpFlag()
			return cmd.Help()
		},
	})
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return cmp.Or(info.Main.Version, "(devel)")
	}
	return cmp.Or(version, "(devel)")
}
