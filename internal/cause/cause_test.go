package cause_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/testing/golden"
	"github.com/kubejoin/kubejoin/internal/testing/rules"
)

func TestEveryCodeHasOneGeneralEntry(t *testing.T) {
	source, err := os.ReadFile("../../code.go")
	require.NoError(t, err)
	var codes, general []kubejoin.Code
	for _, m := range regexp.MustCompile(`Code = "(.*)"`).FindAllSubmatch(source, -1) {
		codes = append(codes, kubejoin.Code(m[1]))
	}
	meanings := map[string]bool{}
	for _, c := range cause.All() {
		if c.Confirm != "" {
			general = append(general, c.Code)
		}
		assert.False(t, meanings[c.Means], "two entries mean: %s", c.Means)
		meanings[c.Means] = true
	}
	assert.ElementsMatch(t, codes, general)
}

func TestEveryEntryKeepsTheRules(t *testing.T) {
	for _, c := range cause.All() {
		for _, fix := range []string{c.Naming("/a b").Fix, c.Naming("").Fix, c.OnMachine + "."} {
			rules.Finding(t, c.FixedBy(cause.Options(t.Context()).Replace(fix)).At("it", "%s", c.Means).Public())
		}
		for _, line := range c.Lines {
			assert.NotEmpty(t, line.Sample, c.Means)
		}
	}
}

func TestANameIsOneWordOfACommand(t *testing.T) {
	assert.Contains(t, cause.CheckpointStale.Naming("/a; b").Fix, "-T '/a; b' '/a; b'.old")
	assert.NotContains(t, cause.CheckpointStale.Naming("").Fix, "mv ")
}

const introduction = `# Findings

<!-- Generated from internal/cause by: go test ./internal/cause -update -->

Each finding has a stable code. The first finding of a report is the cause, and later ones may be its symptoms.
Several causes may share a code, each with a fix of its own. A finding's own fix is more exact than the one here,
since it is worded for the input. A cause is an error unless its row says otherwise.

A "pin" is the value of ~--discovery-token-ca-cert-hash~. Commands under "Confirm" only read. ~kubectl~ stands for
kubectl with the admin's kubeconfig, and ~can-i~ for ~kubectl auth can-i VERB RESOURCE --as USER --as-group GROUP~. "A
new join command" is what ~kubeadm token create --print-join-command~ prints on a control-plane node.

What ~--ignore-preflight-errors~ names is no error, unless the kubelet would refuse it all the same. Mask and capacity
rules apply only while node CIDR allocation is on. ~kubeadm-config~ can differ from the flags that are running: a
fault there is an error only while the signature is missing, and else an ~info~ that it returns at the next upgrade.
`

func TestTheManualIsOfTheCatalogue(t *testing.T) {
	page, all := strings.ReplaceAll(introduction, "~", "`"), cause.All()
	for i, c := range all {
		if i == 0 || c.Topic != all[i-1].Topic {
			page += "\n## " + string(c.Topic) + "\n\n| Code | Meaning | Confirm | Fix |\n|---|---|---|---|\n"
		}
		fix := strings.Split(cause.Options(cause.InCommand(t.Context())).Replace(c.Naming("NAME").Fix), "\n")
		for n := 1; n < len(fix); n++ {
			fix[n] = "`" + fix[n] + "`"
		}
		meaning := c.Means + ". " + c.Note
		if c.Severity == kubejoin.Warning {
			meaning = "warning: " + meaning
		}
		cells := slices.Clone(
			[]string{"`" + string(c.Code) + "`", strings.TrimSpace(meaning), c.Confirm, strings.Join(fix, "<br>")})
		for n := range cells {
			cells[n] = strings.NewReplacer("|", `\|`, " * ", ` \* `).Replace(cells[n])
		}
		page += fmt.Sprintf("| %s |\n", strings.Join(cells, " | "))
	}
	golden.Equal(t, "../../docs/findings.md", page)
}
