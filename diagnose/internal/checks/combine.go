package checks

import (
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
)

// Combine makes one report of a machine's own and of the admin's about the same join, which may be empty.
// The machine's report is the command's. wording is that of the caller.
func Combine(machine, admin kubejoin.Report, wording cause.Wording) kubejoin.Report {
	machine.NotCovered = stillNotCovered(machine, admin, wording)
	admin.NotCovered = nil

	machineStates := States(machine)
	admin.Skipped = slices.DeleteFunc(admin.Skipped, func(s kubejoin.Skip) bool {
		state := machineStates[s.Check]
		return state != "" && state != NotCovered && s.Check != NoVerdict
	})

	if machine.Has(kubejoin.CodeNodeAlreadyJoined) { // the Node that has the name is this machine
		admin.Findings = slices.DeleteFunc(admin.Findings, func(f kubejoin.Finding) bool {
			return f.Code == kubejoin.CodeNodeNameTaken
		})
	}
	machine.Findings = slices.DeleteFunc(machine.Findings, func(f kubejoin.Finding) bool {
		return slices.ContainsFunc(admin.Findings, func(other kubejoin.Finding) bool { return saysMore(other, f) })
	})
	machine.Findings, admin.Findings = slices.Concat(machine.Findings, admin.Findings), nil
	slices.SortStableFunc(machine.Findings, func(a, b kubejoin.Finding) int {
		return stepIndex(a.Check) - stepIndex(b.Check)
	})
	return kubejoin.Merge(machine, admin)
}

// saysMore reports whether a finding of the admin's makes one of the machine's needless.
func saysMore(admin, machine kubejoin.Finding) bool {
	isSame := admin.Code == machine.Code && admin.Check == machine.Check
	explains := cause.Of(machine.Code).IfExplained == cause.Drop &&
		slices.Contains(cause.Of(admin.Code).Explains, machine.Code)
	return admin.Severity >= machine.Severity && (isSame || explains)
}

// stillNotCovered returns what neither view has covered, with the caller's names for the options.
func stillNotCovered(machine, admin kubejoin.Report, wording cause.Wording) (left []kubejoin.Skip) {
	hasAdmin := len(admin.Checked)+len(admin.Findings) > 0
	for _, skip := range machine.NotCovered {
		isSame := func(other kubejoin.Skip) bool { return other.Check == skip.Check }
		if hasAdmin && !slices.ContainsFunc(admin.NotCovered, isSame) {
			continue
		}
		for _, option := range []cause.Blank{cause.WithAdmin, cause.WithRehearsal} {
			if skip == notCovered(skip.Check, cause.Wording{InCommand: true}, option) {
				skip = notCovered(skip.Check, wording, option)
			}
		}
		left = append(left, skip)
	}
	return left
}
