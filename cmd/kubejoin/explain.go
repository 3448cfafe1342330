package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubejoin/kubejoin/diagnose/joinlog"
)

func newExplain(out *output) *cobra.Command {
	return &cobra.Command{
		Use:   "explain FILE|-...",
		Short: "Name the cause of a failed join from its log, offline",
		Long: `Name the cause of a failed join from its log, offline. Give what you have: kubeadm's
output, the kubelet's journal, an installer's error or a bug report. Several files
are read together. If no failure is recognised, the exit status is 3.`,
		Example: "  kubejoin explain /var/log/cloud-init-output.log\n  journalctl -u kubelet | kubejoin explain join.log -",
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				return errors.New(`name a log, or "-" for standard input`)
			}
			var files []joinlog.File
			for _, name := range names {
				name, content, err := openInput(cmd, name)
				if err != nil {
					return err
				}
				defer content.Close()
				files = append(files, joinlog.File{Name: name, Content: content})
			}
			report, err := joinlog.ExplainFiles(files...)
			if err != nil {
				return err
			}
			v := view{Report: report}
			if v.Conclusive() && report.Err() == nil {
				v.scope = "The log shows that " + report.Checked[0].Saw + "."
			}
			return out.print(cmd.OutOrStdout(), v)
		},
	}
}
