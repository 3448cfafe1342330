package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubejoin/kubejoin/internal/inspect"
	"github.com/kubejoin/kubejoin/internal/quote"
)

func newCheck(out *output) *cobra.Command {
	var groups []string
	cmd := &cobra.Command{
		Use:   "check FILE|DIR|-...",
		Short: "Check installer files, join files and RBAC manifests, offline",
		Long: `Check files offline. Each is told by its content, and all are taken together.

It reads kubeadm, KubeKey, Cluster API and kubespray files; RBAC manifests and
lists; and join commands, cloud-init, Ignition and bootstrap Secrets.`,
		Example: "  kubejoin check config-sample.yaml\n  kubejoin check inventory/mycluster\n" +
			"  kubectl get roles,rolebindings,clusterroles,clusterrolebindings -A -o yaml | kubejoin check -",
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				return errors.New(`name a file, a folder, or "-" for standard input`)
			}
			inputs, err := inspect.Gather(names, cmd.InOrStdin())
			if err != nil {
				return err
			}
			result, err := inspect.Check(cmd.Context(), inputs, groups)
			if err != nil {
				return err
			}
			view := view{Report: result.Report, unchecked: len(result.Checked) == 0}
			if !view.unchecked {
				view.scope = "Checked " + quote.List(result.Checked) + "."
			}
			return out.print(cmd.OutOrStdout(), view)
		},
	}
	cmd.Flags().StringSliceVar(&groups, "group", nil, "the bootstrap token's `group`, for RBAC, if it is not kubeadm's")
	return cmd
}
