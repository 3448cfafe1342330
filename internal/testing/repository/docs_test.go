package repository_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
)

func matches(t *testing.T, file, pattern string) [][]string {
	t.Helper()
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(string(data), "\r\n", "\n"), -1)
}

func firstGroups(all [][]string) (groups []string) {
	for _, m := range all {
		groups = append(groups, m[1])
	}
	return groups
}

func TestEveryFaultIsListedWithItsCodes(t *testing.T) {
	shown := func(want cases.Want) string {
		if want.Code == "" {
			return "none"
		}
		return "`" + string(want.Code) + "`"
	}
	var want []string
	for _, m := range matches(t, "discovery/discoverytest/fault.go", `(\w+) Fault = "(.*)"`) {
		for _, row := range cases.Rows() {
			admin := shown(row.Admin)
			if row.Admin.Code == row.Node.Code {
				admin = "the same"
			}
			if row.Name() == m[2] {
				want = append(want, "`"+m[1]+"` | "+shown(row.Node)+" | "+admin)
			}
		}
	}
	require.NotEmpty(t, want)
	assert.ElementsMatch(t, want, firstGroups(matches(t, "docs/testing.md", "(?m)^\\| (`.*) \\|$")))
}

// output runs a whole program of a page.
func output(t *testing.T, program string) string {
	if testing.Short() {
		t.Skip("under the race detector, it would compile everything a second time")
	}
	dir := t.TempDir()
	source, overlay := filepath.Join(dir, "main.go"), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {"examples/page/main.go": source}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(source, []byte(program), 0o600))
	require.NoError(t, os.WriteFile(overlay, replace, 0o600))
	return goTool(t, "run", "-overlay", overlay, "./examples/page")
}

func TestCodeInTheREADMEPrintsWhatItSays(t *testing.T) {
	programs := firstGroups(matches(t, "README.md", "(?s)```go\n(.*?)```"))
	require.NotEmpty(t, programs)
	for _, program := range programs {
		assert.Contains(t, program, ") // "+output(t, program))
	}
}

func TestEachGuidePrintsWhatItShows(t *testing.T) {
	pages, err := filepath.Glob("docs/guides/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	codes := firstGroups(matches(t, "code.go", `Code = "(.*)"`))
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			sample := matches(t, page, "(?s)```go\n(.*?)```\n\n```text\n(.*?)```")
			require.Len(t, sample, 1)
			assert.Equal(t, strings.TrimSpace(sample[0][2]), strings.TrimSpace(output(t, sample[0][1])))
			assert.Subset(t, codes, firstGroups(matches(t, page, "(?:says|\\|) `([a-z]+-[a-z-]+)`")))
		})
	}
}

func TestCodeInTheGuidesIsThatOfTests(t *testing.T) {
	var tested string
	for _, name := range []string{"discovery/discoverytest/guide_test.go", "ctrlclient/ctrltest/ctrltest_test.go"} {
		tested += matches(t, name, "(?s).*")[0][0]
	}
	for _, page := range []string{"docs/installer.md", "docs/testing.md", "docs/not-ready.md"} {
		for line := range strings.Lines(strings.Join(firstGroups(matches(t, page, "(?s)```go\n(.*?)```")), "")) {
			assert.Contains(t, tested, line, page)
		}
	}
}

func TestLinksLeadToFiles(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	guides, err := filepath.Glob("docs/guides/*.md")
	require.NoError(t, err)
	for _, page := range slices.Concat(pages, guides, []string{"README.md", "CONTRIBUTING.md"}) {
		for _, target := range firstGroups(matches(t, page, `\]\(([^):# ]+)[)#]`)) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), target))
			assert.NoError(t, err, page)
		}
	}
}

func TestEveryReasonIsValidAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, code := range append(firstGroups(matches(t, "code.go", `Code = "(.*)"`)), "", "7-é up") {
		reason := kubejoin.Code(code).Reason()
		assert.Regexp(t, `\A[A-Z][A-Za-z0-9]*\z`, reason)
		assert.False(t, seen[reason], reason)
		seen[reason] = true
	}
}
