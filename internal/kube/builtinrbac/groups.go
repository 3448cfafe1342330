package builtinrbac

import (
	"fmt"

	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/token/util"
)

// CheckGroups refuses a group that no bootstrap token can be in. It repeats none, since one may be a stray token.
func CheckGroups(groups []string) error {
	for i, group := range groups {
		if group != api.BootstrapDefaultGroup && util.ValidateBootstrapGroupName(group) != nil {
			return fmt.Errorf(`group %d is not "system:bootstrappers:" followed by a-z, 0-9, ":" or "-"`, i+1)
		}
	}
	return nil
}
