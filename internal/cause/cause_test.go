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
	ids := map[cause.ID]bool{"": true}
	for _, c := range cause.All() {
		if c.Confirm != "" {
			general = append(general, c.Code)
		}
		assert.False(t, ids[c.ID], "the ID of %q is empty or taken", c.Means)
		ids[c.ID] = true
	}
	assert.ElementsMatch(t, codes, general)
}

// The root package cannot import the catalogue, which imports it. So Merge reads a copy of the roles.
func TestMergeHasTheRolesOfTheCatalogue(t *testing.T) {
	source := `// Code generated from internal/cause by "go test ./internal/cause -update". DO NOT EDIT.

package kubejoin

// distance is 0 for a cause, 1 for a symptom, and 2 for what a failure leaves behind.
func (c Code) distance() int {
	switch c {
`
	for _, c := range cause.All() {
		if c.Confirm != "" && c.Role != cause.Root {
			source += fmt.Sprintf("\tcase %q:\n\t\treturn %d\n", c.Code, c.Role)
		}
	}
	golden.Equal(t, "../../distance.go", source+"\t}\n\treturn 0\n}\n")
}

// filled gives each blank of a fix that a check fills the value that name makes of it.
func filled(c cause.Cause, name func(blank string) string) cause.Cause {
	for _, blank := range regexp.MustCompile(`\{[a-z-]+\}`).FindAllString(c.Fix, -1) {
		if (cause.Wording{}).Name(cause.Blank(blank)) == "" {
			c = c.With(cause.Blank(blank), name(strings.Trim(blank, "{}")))
		}
	}
	return c
}

func TestEveryEntryKeepsTheRules(t *testing.T) {
	for _, c := range cause.All() {
		t.Run(string(c.ID), func(t *testing.T) {
			withValues := filled(c, func(string) string { return "/a b" })
			rules.Finding(t, withValues.Stated("it").Public())
			rules.Finding(t, c.Stated("it").Public())
			rules.Finding(t, c.Stated("it").Worded(cause.Wording{ClusterAPI: true}))
			assert.NotRegexp(t, `:\z`, c.Stated("it").Public().Fix, "it leads to commands that are not there")
		})
	}
}

func TestAValueIsOneWordOfACommandAndStaysText(t *testing.T) {
	fix := func(files ...string) string {
		return cause.LeftoversOfWorker.With(cause.File, files...).Stated("it").Public().Fix
	}
	assert.Contains(t, fix("/a; b", "{admin}"), "-T '/a; b' '/a; b'.old\nmv --backup=numbered -T '{admin}' ")
	assert.Equal(t, "Move them aside, and join again.", fix(""))
}

const introduction = `# Findings

<!-- Generated from internal/cause by: go test ./internal/cause -update -->

Each finding has a stable code. The first finding of a report is the cause, and later ones may be its symptoms.
Several causes may share a code, each with a fix of its own. A finding's own fix is more exact than the one here,
since it is worded for the input. A cause is an error unless its entry says otherwise.

A "pin" is the value of ~--discovery-token-ca-cert-hash~. Commands under "Confirm" only read. ~kubectl~ stands for
kubectl with the admin's kubeconfig, and ~can-i~ for ~kubectl auth can-i VERB RESOURCE --as USER --as-group GROUP~. "A
new join command" is what ~kubeadm token create --print-join-command~ prints on a control-plane node.

What ~--ignore-preflight-errors~ names is no error, unless the kubelet would refuse it all the same. Mask and capacity
rules apply only while node CIDR allocation is on. ~kubeadm-config~ can differ from the flags that are running: a
fault there is an error only while the signature is missing, and else an ~info~ that it returns at the next upgrade.
`

// section returns the part of the manual for one cause.
func section(c cause.Cause) string {
	text := "**" + strings.ToUpper(c.Means[:1]) + c.Means[1:] + ".**"
	if first, _, _ := strings.Cut(c.Means, " "); strings.ContainsAny(first, "-_.") || strings.HasPrefix(first, "kube") ||
		slices.Contains([]string{"etcd", "containerd", "containerd's", "systemd"}, first) {
		text = "**" + c.Means + ".**"
	}
	if c.Severity != kubejoin.Error {
		text += " Severity: " + c.Severity.String() + "."
	}
	text = strings.TrimSpace(text+" "+c.Note) + "\n\n"
	if c.Confirm != "" {
		text += "Confirm: " + c.Confirm + "\n\n"
	}
	prose, commands, _ := strings.Cut(
		filled(c, strings.ToUpper).Stated("").Worded(cause.Wording{InCommand: true}).Fix,
		"\n",
	)
	text += "Fix: " + strings.ReplaceAll(prose, " * ", ` \* `) + "\n\n"
	if commands != "" {
		text += "```sh\n" + commands + "\n```\n\n"
	}
	return text
}

func TestTheManualIsOfTheCatalogue(t *testing.T) {
	page := strings.ReplaceAll(introduction, "~", "`") + "\n"
	all := slices.DeleteFunc(cause.All(), func(c cause.Cause) bool { return c.VariantOf != "" })
	var topic cause.Topic
	for _, general := range all {
		if cause.Of(general.Code).ID != general.ID {
			continue
		}
		if general.Topic != topic {
			topic, page = general.Topic, page+"## "+string(general.Topic)+"\n\n"
		}
		page += "### " + string(general.Code) + "\n\n" + section(general)
		for _, c := range all {
			if c.Code == general.Code && c.ID != general.ID {
				page += section(c)
			}
		}
	}
	for _, c := range all {
		assert.Contains(t, page, "### "+string(c.Code)+"\n")
	}
	golden.Equal(t, "../../docs/findings.md", strings.TrimSuffix(page, "\n"))
}
