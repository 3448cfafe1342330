//go:build conformance

package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
	"github.com/kubejoin/kubejoin/internal/testing/controlplane"
	"github.com/kubejoin/kubejoin/internal/testing/sandbox"
	"github.com/kubejoin/kubejoin/token"
)

const root = "../../.."

// cp is shared. Each test begins with stage. Only those in a sandbox, which has its own, are parallel.
var cp *controlplane.ControlPlane

func TestMain(m *testing.M) {
	if dir := os.Getenv(ensureVariable); dir != "" {
		key, err := ensureCertificatesIn(dir)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(key.Reveal())
		return
	}
	err := sandbox.Init()
	if err == nil {
		cp, err = controlplane.Start()
	}
	if err == nil && sandbox.Dir() == "" {
		err = build(cp.Dir, "./cmd/kubejoin", "./examples/installer", "./examples/open", "./examples/join")
	} else if err == nil {
		err = os.Symlink(filepath.Join(cp.Bin, "kubejoin"), cp.Path("kubejoin"))
	}
	status := 1
	if err == nil {
		fmt.Println("Kubernetes", cp.Version)
		status = m.Run()
	} else {
		fmt.Println(err)
	}
	cp.Stop()
	os.Exit(status)
}

func goTool(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir = root
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("go %s: %w: %s", args[0], err, out)
	}
	return string(out), err
}

func build(dir string, packages ...string) error {
	_, err := goTool(append([]string{"build", "-o", dir + "/"}, packages...)...)
	return err
}

func stage(t testing.TB, faults ...string) *fault.Stage {
	t.Helper()
	s, err := cp.Stage()
	require.NoError(t, err)
	t.Cleanup(s.Network.Close)
	for _, name := range faults {
		require.NoError(t, s.Break(name))
	}
	return s
}

func store() *token.Store { return token.NewStore(cp.Client.CoreV1().Secrets(metav1.NamespaceSystem)) }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func writeFile(t testing.TB, name string, data []byte) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(name, data, 0o600))
	return name
}

// adminFile writes the stage's admin configuration, which a fault may have changed.
func adminFile(t testing.TB, s *fault.Stage) string {
	a := s.Admin
	return writeFile(t, "admin.conf",
		must(clientcmd.Write(kubeconfig.Single(&api.Cluster{Server: a.Host, CertificateAuthorityData: a.CAData},
			&api.AuthInfo{ClientCertificateData: a.CertData, ClientKeyData: a.KeyData})))(t))
}

// joinArgs returns what follows "kubeadm join". No test's values need quoting.
func joinArgs(t testing.TB, params joinconfig.Params) []string {
	return strings.Fields(must(params.Command())(t))[2:]
}

// command runs the real kubejoin, and returns its report and exit status.
func command(t testing.TB, args ...string) (report kubejoin.Report, status int) {
	t.Helper()
	cmd := cp.Command(t.Context(), cp.Path("kubejoin"), append(args, "-o", "json")...)
	cmd.Env = append(cmd.Env, "PATH=") // with kubeadm on it, this machine would be examined
	out, err := cmd.Output()
	require.NoError(t, json.Unmarshal(out, &report), "%s %v", out, err)
	return report, cmd.ProcessState.ExitCode()
}

// joinConfig writes our JoinConfiguration, with what keeps kubeadm from looking at this machine.
func joinConfig(t testing.TB, params joinconfig.Params, version joinconfig.APIVersion) string {
	var doc map[string]any
	require.NoError(t, yaml.Unmarshal(must(params.JoinConfiguration(version))(t), &doc))
	doc["nodeRegistration"] = map[string]any{
		"name": "localhost", "criSocket": cp.CRISocket(), "ignorePreflightErrors": []string{"all"},
	}
	if controlPlane, ok := doc["controlPlane"].(map[string]any); ok {
		controlPlane["localAPIEndpoint"] = map[string]string{"advertiseAddress": "192.0.2.11"}
	}
	return writeFile(t, "join.yaml", must(yaml.Marshal(doc))(t))
}

var retrying = regexp.MustCompile(`Retrying due to error|will try again`)

// preflight runs kubeadm's discovery and what follows it. It is ended at its
// first retry. For a control plane it downloads the certificates instead, since
// that preflight would pull images.
func preflight(t testing.TB, s *fault.Stage) (discovery cases.Outcome, log string, err error) {
	t.Helper()
	phase := []string{"join", "phase", "preflight"}
	if s.Join.ControlPlane {
		phase = []string{"join", "phase", "control-plane-prepare", "download-certs"}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := cp.Command(ctx, "kubeadm", append(phase, "--config", joinConfig(t, s.Join, cp.APIVersion()), "--v=1")...)
	if s.Proxy != nil {
		cmd.Env = append(cmd.Env, "HTTPS_PROXY="+s.Proxy.String())
	}
	out := &watcher{pattern: retrying, seen: cancel}
	cmd.Stdout, cmd.Stderr = out, out
	err = cmd.Run()
	switch log = out.text.String(); {
	case retrying.MatchString(log):
		return cases.Retry, log, err
	case strings.Contains(log, "Reading configuration from the"):
		return cases.Pass, log, err
	}
	require.Contains(t, log, "couldn't validate the identity of the API Server")
	return cases.Stop, log, err
}

func requireJoins(t testing.TB, s *fault.Stage) {
	t.Helper()
	_, log, err := preflight(t, s)
	require.NoError(t, err, log)
}

type watcher struct {
	text    strings.Builder
	pattern *regexp.Regexp
	seen    func()
}

func (w *watcher) Write(p []byte) (int, error) {
	if w.text.Write(p); w.pattern.MatchString(w.text.String()) {
		w.seen()
	}
	return len(p), nil
}
