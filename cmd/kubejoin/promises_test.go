package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/diagnose/machine"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/rbac"
)

func readFile(t *testing.T, name string) string {
	data, err := os.ReadFile("../../" + name)
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// flags lists the commands' own flags, as "COMMAND --NAME".
func flags() (names []string) {
	root := newRoot()
	root.InitDefaultVersionFlag()
	for _, cmd := range append(root.Commands(), root) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if f.Hidden {
				return
			}
			names = append(names, cmd.Name()+" --"+f.Name)
			if f.Shorthand != "" {
				names = append(names, cmd.Name()+" -"+f.Shorthand)
			}
		})
	}
	return names
}

// surface lists what programs rely on, and apidiff cannot see.
func surface(t *testing.T) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, name := range flags() {
		add("flag %s", name)
	}
	add("exit found %d", exitFound)
	add("exit usage %d", exitUsage)
	add("exit unchecked %d", exitUnchecked)
	for _, m := range regexp.MustCompile(`Code = "(.*)"`).FindAllStringSubmatch(readFile(t, "code.go"), -1) {
		add("code %s", m[1])
	}
	everything := diagnose.Config{Join: joinconfig.Params{Endpoint: "a:1", NodeName: "n", ControlPlane: true},
		Machine: machine.Local()}
	for _, step := range diagnose.Steps(everything,
		kubejoin.Report{Findings: []kubejoin.Finding{{Code: kubejoin.CodeKubeconfigRejected, Severity: kubejoin.Error}},
			Checked: []kubejoin.Observation{{Check: "pods"}, {Check: "node"}, {Check: "nodes"}}}) {
		add("step %s", step.Name)
	}
	for _, state := range []diagnose.State{diagnose.Passed, diagnose.Warned, diagnose.Broke, diagnose.Skipped,
		diagnose.NotCovered} {
		add("state %s", state)
	}
	for _, e := range append(rbac.WorkerJoin(), rbac.ControlPlaneJoin()...) {
		add("expectation %s", e.Name)
	}
	for _, severity := range []kubejoin.Severity{kubejoin.Info, kubejoin.Warning, kubejoin.Error} {
		report := kubejoin.Report{
			Findings:   []kubejoin.Finding{{Severity: severity, Check: "b"}},
			Skipped:    []kubejoin.Skip{{}},
			NotCovered: []kubejoin.Skip{{}},
			Checked:    []kubejoin.Observation{{Check: "a"}},
		}
		text, err := json.Marshal(view{Report: report, steps: []diagnose.Step{{}}}.json())
		require.NoError(t, err)
		var lists map[string][]map[string]string
		require.NoError(t, json.Unmarshal(text, &lists))
		add("severity %s", lists["findings"][0]["severity"])
		for list, items := range lists {
			for field := range items[0] {
				add("json %s[].%s", list, field)
			}
		}
	}
	var fields map[string]string
	text, err := json.Marshal(newStamp())
	require.NoError(t, errors.Join(err, json.Unmarshal(text, &fields)))
	for field := range fields {
		add("json %s", field)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func TestNothingPromisedIsLost(t *testing.T) {
	promised, present := strings.Split(strings.TrimSpace(readFile(t, ".ci/api/promises.txt")), "\n"), surface(t)
	for _, line := range promised {
		assert.True(t, slices.Contains(present, line), "released, and now gone: %s", line)
	}
	for _, line := range present {
		assert.True(t, slices.Contains(promised, line), "add to .ci/api/promises.txt: %s", line)
	}
}

func TestEveryFlagIsDocumented(t *testing.T) {
	manual := readFile(t, "docs/command.md")
	for _, name := range flags() {
		if _, flag, _ := strings.Cut(name, " "); strings.HasPrefix(flag, "--") {
			assert.True(t, strings.Contains(manual, "`"+flag), name)
		}
	}
}

func TestCommandsInTheGuidesAreTaken(t *testing.T) {
	guide := readFile(t, "docs/not-ready.md")
	for _, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(guide, -1) {
		_, err := yaml.YAMLToJSONStrict([]byte(m[1]))
		require.NoError(t, err)
	}
	commands := regexp.MustCompile("kubejoin ((?:diagnose|watch|explain|check)[^`\n]*)").
		FindAllStringSubmatch(guide+readFile(t, "README.md"), -1)
	require.NotEmpty(t, commands)
	for _, m := range commands {
		cmd, args, err := newRoot().Find(strings.Fields(m[1]))
		require.NoError(t, err, m[1])
		assert.NoError(t, cmd.Flags().Parse(args), m[1])
	}
}
