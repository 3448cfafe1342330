package repository_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/kubejoin/kubejoin"

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return string(out)
}

func TestWhatImportersLink(t *testing.T) {
	never := []string{"k8s.io/kubernetes", "controller-runtime", "testify", "/fake", "/discoverytest", "\ntesting\n"}
	for packages, unwanted := range map[string][]string{
		".":           {"k8s.io", "golang.org", "/internal/text/quote"},
		"./dualstack": {"client-go", "\ngolang.org/"},
		"./token ./jws ./discovery ./discovery/clientcert": {"cobra", "kubejoin/check", "k8s.io/client-go/kubernetes"},
		"./rbac ./diagnose ./discovery/joinconfig":         {"cobra", "kubejoin/check"},
		"./cmd/kubejoin": nil,
	} {
		linked := goTool(t, append([]string{"list", "-deps"}, strings.Fields(packages)...)...)
		require.Contains(t, linked, module+"\n")
		for _, name := range append(unwanted, never...) {
			assert.False(t, strings.Contains(linked, name), "%s links %s", packages, name)
		}
	}
}

func TestImportsPointOneWay(t *testing.T) {
	order := []string{"token", "jws", "dualstack", "discovery", "discovery/clientcert", "discovery/joinconfig", "rbac",
		"diagnose/joinlog", "diagnose", "diagnose/machine", "check",
		"discovery/discoverytest"}
	for i, name := range order {
		linked := goTool(t, "list", "-deps", "./"+name)
		for _, later := range order[i+1:] {
			assert.False(t, strings.Contains(linked, module+"/"+later+"\n"), "%s imports %s", name, later)
		}
	}
}

func TestInternalPackagesLieBelowThePublicOnes(t *testing.T) {
	lines := goTool(t, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/...")
	for line := range strings.Lines(strings.ReplaceAll(lines, module+"/", "./")) {
		name, imports, _ := strings.Cut(line, " ")
		for imported := range strings.FieldsSeq(imports) {
			above := strings.HasPrefix(imported, "./") && !strings.HasPrefix(imported, "./internal/")
			assert.False(t, above && !strings.HasPrefix(name, "./internal/test"), "%s imports %s", name, imported)
		}
	}
}

func TestOnlyMachineLinksGRPC(t *testing.T) {
	const grpc = "google.golang.org/grpc\n"
	assert.Contains(t, goTool(t, "list", "-deps", "./diagnose/machine"), grpc)
	assert.NotContains(t, goTool(t, "list", "-deps", "./diagnose", "./check", "./discovery/discoverytest"), grpc)
}
