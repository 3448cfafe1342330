// Package controllers reads the controller manager's --controllers flag.
package controllers

import (
	"slices"
	"strings"
)

// Controller is one of the controller manager's loops.
type Controller struct {
	// Name works in every release, and longName from 1.28.
	Name      string
	longName  string
	byDefault bool
}

// The controllers on the path of a join.
var (
	Signer      = Controller{"bootstrapsigner", "bootstrap-signer-controller", false}
	CSRApprover = Controller{"csrapproving", "certificatesigningrequest-approving-controller", true}
	CSRSigner   = Controller{"csrsigning", "certificatesigningrequest-signing-controller", true}
	NodeIPAM    = Controller{"nodeipam", "node-ipam-controller", true}
)

func (c Controller) named(item string) bool { return item == c.Name || item == c.longName }

// In reports whether a list runs the controller. The first mention decides.
func (c Controller) In(list string) bool {
	items := strings.Split(list, ",")
	for _, item := range items {
		if name, off := strings.CutPrefix(item, "-"); c.named(name) {
			return !off
		}
	}
	return c.byDefault && slices.Contains(items, "*")
}

// AddTo returns the list with the controller switched on.
func (c Controller) AddTo(list string) string {
	items := slices.DeleteFunc(strings.Split(strings.ReplaceAll(list, " ", ""), ","), func(item string) bool {
		return item == "" || c.named(strings.TrimPrefix(item, "-"))
	})
	return strings.Join(append(items, c.Name), ",")
}
