package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
)

// Without a PATH there is no kubelet, so the machine that runs the tests is not examined.
func TestMain(m *testing.M) {
	_ = os.Setenv("PATH", "")
	m.Run()
}

type outcome struct {
	status         int
	stdout, stderr string
}

func invoke(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	o := outcome{status, stdout.String(), stderr.String()}
	assert.NotContains(t, o.stdout+o.stderr, "\x1b", "neither is a terminal")
	return o
}

func (o outcome) report(t *testing.T) (report kubejoin.Report) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(o.stdout), &report), "%+v", o)
	return report
}

func writeFile(t *testing.T, data []byte) string {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, data, 0o600))
	return name
}

func TestVersionAndHelp(t *testing.T) {
	for args, says := range map[string]string{
		"--version": "kubejoin (devel)\n", "--help": "Exit status", "check -h": "kubespray", "help check": "kubespray",
		"help":            "Exit status",
		"diagnose --help": "--kubeconfig", "discover 127.0.0.1:1 -h": "--discovery-token-ca-cert-hash",
	} {
		o := invoke(t, "", strings.Fields(args)...)
		assert.Zero(t, o.status, args)
		assert.Contains(t, o.stdout, says)
	}
}

func TestBadUsage(t *testing.T) {
	for args, says := range map[string]string{
		"":                                      "Usage:",
		"chekc":                                 "unknown command",
		secrettest.Token:                        "unknown command",
		"check":                                 "name a file",
		"check no-such-file":                    "no-such-file: no such file",
		"check - -o yaml":                       `"text" or "json"`,
		"check -":                               "it is empty",
		"check --token=" + secrettest.Token:     "unknown flag",
		"help " + secrettest.Secret:             "no such help topic",
		"help check " + secrettest.Token:        "no such help topic",
		secrettest.Secret:                       "unknown command",
		"check - --group " + secrettest.Token:   "group 1 is not",
		"check - --group " + secrettest.Secret:  "group 1 is not",
		"diagnose":                              "--config or --kubeconfig",
		"diagnose --token " + secrettest.Token:  "--config or --kubeconfig",
		"diagnose 127.0.0.1:1 --kubeconfg x":    `"kubeconfg"`,
		"diagnose 127.0.0.1:1 --kubeconfig":     "needs an argument",
		"diagnose 127.0.0.1:1 --kubeconfig=":    "empty",
		"diagnose --kubeconfig no-such-file":    "no-such-file",
		"diagnose 127.0.0.1:1 --grace=-1s":      "negative",
		"diagnose 127.0.0.1:1 --ca-file -":      "is empty",
		"diagnose --config " + secrettest.Token: "no such file",
		"diagnose --grace " + secrettest.Token:  "invalid argument",
		"diagnose 127.0.0.1:1 --context a":      "--kubeconfig",
		"diagnose 127.0.0.1:1 --node a":         "--kubeconfig",
		"watch":                                 "give a command",
		"watch --timeout 0 -- true":             "positive",
		"watch -- /no/such/program":             "the command:",
		"discover":                              "or --config",
		"discover --config -":                   "found no kubeadm join",
	} {
		o := invoke(t, "", strings.Fields(args)...)
		assert.Equal(t, 2, o.status, args)
		assert.Contains(t, o.stderr, says, args)
		assert.Empty(t, o.stdout, args)
		secrettest.AssertHidden(t, o.stderr)
	}
}

func TestCheckStatus(t *testing.T) {
	const cluster = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nnetworking:\n"
	for _, row := range []struct {
		text, says     string
		status, strict int
	}{
		{cluster + "  podSubnet: 10.244.0.0/16", "0 errors, 0 warnings.", 0, 0},
		{cluster + "  podSubnet: 10.96.0.0/11", "warning: ranges-overlap", 0, 0},
		{cluster + "  podSubnet: 10.244.0.0/25", "(standard input):4: networking.podSubnet", 1, 1},
		{cluster + "  podSubnet: {{ pods }}", "Not checked:", 0, 3},
		{cluster + "  podSubnet: {{ pods }}\n  serviceSubnet: ${SERVICES}", "No check could run.", 3, 3},
		{cluster + "  podSubnet: {{ pods }}\n  serviceSubnet: 10.0.0.0/8", "service-range-size", 1, 1},
		{cluster + "  podSubnet: a: b", "(standard input):4: invalid YAML", 2, 2},
		{"name: value", "the kinds that are read: kubeadm", 2, 2},
	} {
		o := invoke(t, row.text, "check", "-")
		assert.Equal(t, row.status, o.status, row.says)
		assert.Contains(t, o.stdout+o.stderr, row.says)
		assert.Equal(t, row.strict, invoke(t, row.text, "check", "--strict", "-ojson", "-").status, row.says)
	}
}

func TestEmptyReportInJSON(t *testing.T) {
	o := invoke(t, "kube_pods_subnet: 10.233.64.0/18", "check", "-o", "json", "-")
	assert.JSONEq(t,
		`{"findings":[],"skipped":[],"checked":[{"check":"network","saw":"the network in (standard input) (with the `+
			`default service CIDR)"}]}`, o.stdout)
}

func TestColour(t *testing.T) {
	v := view{Report: kubejoin.Report{Findings: []kubejoin.Finding{
		{Code: "some-code", Severity: kubejoin.Error, Subject: "a\x1b[2J", Message: "b", Fix: "Run:\nc"},
	}}}
	assert.Equal(t, "error: some-code\n  where: a\\x1b[2J\n  what:  b\n  fix:   Run:\n\nc\n\n1 error, 0 warnings.\n",
		render(v, false, 80))
	assert.Contains(t, render(v, true, 80), "\x1b[1;31merror: some-code\x1b[0m")

	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil || !isTerminal(terminal) {
		t.Skip("this system has no pseudo-terminal to open")
	}
	defer terminal.Close()
	for _, row := range []struct {
		noColor, term string
		want          bool
	}{{"", "xterm", true}, {"1", "xterm", false}, {"", "dumb", false}} {
		t.Setenv("NO_COLOR", row.noColor)
		t.Setenv("TERM", row.term)
		assert.Equal(t, row.want, wantsColour(terminal), row)
	}
}
