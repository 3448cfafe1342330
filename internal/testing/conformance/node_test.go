//go:build conformance

package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testing/controlplane"
	"github.com/kubejoin/kubejoin/internal/testing/sandbox"
)

const (
	// runtimeVariable names the folder with containerd and runc.
	runtimeVariable = "KUBEJOIN_RUNTIME_BIN"
	// othersVariable lists folders with kubeadm and the kubelet of other releases.
	othersVariable = "KUBEJOIN_K8S_OTHERS"
)

func sandboxContents(t testing.TB) (folders map[string][]string, env []string) {
	in := func(dir, names string) (programs []string) {
		for name := range strings.FieldsSeq(names) {
			programs = append(programs, filepath.Join(dir, name))
		}
		return programs
	}
	require.NotEmpty(t, os.Getenv(runtimeVariable), "%s is not set; make conformance gets containerd and sets it",
		runtimeVariable)
	folders = map[string][]string{"bin": slices.Concat(
		in(cp.Bin, "etcd etcdctl kube-apiserver kube-controller-manager kube-proxy kubeadm kubectl kubelet"),
		in(os.Getenv(runtimeVariable), "containerd runc"), in(cp.Dir, "kubejoin installer open"))}
	for _, dir := range filepath.SplitList(os.Getenv(othersVariable)) {
		release := must(cp.Run(filepath.Join(dir, "kubeadm"), "version", "-o", "short"))(t)
		folders[fmt.Sprint("1.", kubeadm.Minor(release))] = in(dir, "kubeadm kubelet")
	}
	return folders, []string{controlplane.BinVariable + "=$DIR/bin"}
}

// inSandbox reports whether the test can go on. If not, it has been run in a sandbox.
func inSandbox(t *testing.T) bool {
	if sandbox.Dir() != "" {
		return true
	}
	folders, env := sandboxContents(t)
	return sandbox.Enter(t, folders, env...)
}

// An attempt is what a real kubeadm join came to.
type attempt struct {
	registered bool
	// log is kubeadm's output, and then the kubelet's.
	log string
}

// joinEdits, if it is there, is a script of sed for joinFile.
const joinFile, joinEdits = "/run/join.yaml", "/run/join.sed"

// writeJoin gives the node its join, with what the sandbox needs, and with short waits.
func writeJoin(t testing.TB, node *sandbox.Node, params joinconfig.Params) {
	if !slices.Contains(params.IgnorePreflightErrors, "all") {
		params.IgnorePreflightErrors = append(slices.Clone(params.IgnorePreflightErrors), "SystemVerification")
	}
	params.DiscoveryTimeout = 3 * time.Second
	version, minor := joinconfig.V1beta3,
		kubeadm.Minor(string(must(node.Command("kubeadm", "version", "-o", "short").Output())(t)))
	if minor >= 31 {
		version, params.Timeouts = joinconfig.V1beta4,
			map[string]time.Duration{"kubernetesAPICall": 3 * time.Second, "etcdAPICall": 3 * time.Second}
	}
	node.Put(joinFile, string(must(params.JoinConfiguration(version))(t)))
	if node.Read(joinEdits) != "" {
		node.Shell("sed -i -f " + joinEdits + " " + joinFile)
	}
}

// kubeletGivesUp matches what a kubelet repeats when it will not get its Node. As
// system:anonymous, a healthy one fails to register too, until its certificate comes.
var kubeletGivesUp = regexp.MustCompile(`Failed while requesting a signed certificate|Unable to register node.*` +
	`(Unauthorized|webhook|AdmissionPolicy|system:node:|is not allowed to modify|is invalid|Forbidden\\?"( ` +
	`|$)|proxyconnect)`)

// realJoin runs kubeadm join until the Node appears, or until kubeadm or the kubelet shows that it never will.
func realJoin(t testing.TB, s *fault.Stage, node *sandbox.Node) attempt {
	t.Helper()
	writeJoin(t, node, s.Join)
	if s.Join.ControlPlane {
		return controlPlaneJoin(t, s, node)
	}
	before, since := len(node.KubeletLog()), time.Now().Truncate(time.Second)
	run := startKubeadm(t, s, node, "join", "--config", joinFile)
	defer run.stop()
	var a attempt
	err := controlplane.Await("the end of the join", func() bool {
		log := node.KubeletLog()[before:]
		a.registered = strings.Contains(log, "Successfully registered node") && hasKubeletsNode(t, s)
		switch ended, failed := run.ended(); {
		case a.registered:
			return ended || time.Since(since) > 10*time.Second
		case failed, node.KubeletExited() && log != "", len(kubeletGivesUp.FindAllString(log, 2)) == 2:
			return true
		}
		return hasStuckRequest(t, s, since) || strings.Count(run.output(), "Retrying") > 3
	})
	run.stop()
	a.log = run.output() + node.KubeletLog()[before:]
	require.NoError(t, err, a.log)
	return a
}

func hasKubeletsNode(t testing.TB, s *fault.Stage) bool {
	nodes, err := s.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	return err == nil && slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool {
		return n.Status.NodeInfo.KubeletVersion != ""
	})
}

func hasStuckRequest(t testing.TB, s *fault.Stage, since time.Time) bool {
	requests, err := s.Client.CertificatesV1().CertificateSigningRequests().List(t.Context(), metav1.ListOptions{})
	return err == nil && slices.ContainsFunc(requests.Items, func(r certificatesv1.CertificateSigningRequest) bool {
		created := r.CreationTimestamp.Time
		return strings.HasPrefix(r.Name, "csr-") && len(r.Name) == len("csr-abcde") && len(r.Status.Certificate) == 0 &&
			!created.Before(since) && time.Since(created) > 4*time.Second
	})
}

// controlPlaneJoin runs the phases that need no Pod on the new node: it gets the
// certificates, checks etcd, and adds a member. That counts as joined.
func controlPlaneJoin(t testing.TB, s *fault.Stage, node *sandbox.Node) attempt {
	node.Shell("mkdir -p " + cp.Path("pki") + "; mount -t tmpfs none " + cp.Path("pki")) // the cluster's certificatesDir
	if s.Join.CertificateKey.IsZero() {
		for name := range strings.FieldsSeq("ca.crt ca.key sa.key sa.pub front-proxy-ca.crt front-proxy-ca.key etcd/ca.crt " +
			"etcd/ca.key") {
			node.Put(cp.Path("pki/"+name), string(must(os.ReadFile(cp.Path("pki/"+name)))(t)))
		}
	}
	if pods := must(s.Client.CoreV1().Pods(metav1.NamespaceSystem).List(t.Context(),
		metav1.ListOptions{}))(t); len(pods.Items) == 0 {
		require.NoError(t, s.Arrange(func(s *fault.Stage) { s.UseEtcd("") }))
	}
	params := s.Join
	params.IgnorePreflightErrors = []string{
		"ImagePull", "NumCPU", "Mem", "FileAvailable--etc-kubernetes-manifests-etcd.yaml",
	}
	params.ImagePullPolicy, params.SkipPhases = corev1.PullNever, []string{"kubelet-start"}
	writeJoin(t, node, params)
	refused := regexp.MustCompile(
		`too many learner|(Failed to|[Cc]ould not) (get etcd status|list|retrieve).*|forbidden.*kubernetes-admin`)
	run := startKubeadm(t, s, node, "join", "--config", joinFile, "--v=5")
	added := func() bool { return strings.Contains(run.output(), "Announced new etcd member") }
	err := controlplane.Await("the etcd member", func() bool {
		ended, _ := run.ended()
		return ended || added() || len(refused.FindAllString(run.output(), 2)) == 2
	})
	run.stop()
	require.NoError(t, err, run.output())
	return attempt{added(), run.output()}
}

type kubeadmRun struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

func startKubeadm(t testing.TB, s *fault.Stage, node *sandbox.Node, args ...string) *kubeadmRun {
	if args = append([]string{"kubeadm"}, args...); s.Proxy != nil {
		args = append([]string{"HTTPS_PROXY=" + s.Proxy.String()}, args...)
	}
	run := &kubeadmRun{node.Command(args...), writeFile(t, "kubeadm.log", nil), make(chan struct{})}
	log := must(os.OpenFile(run.log, os.O_WRONLY|os.O_APPEND, 0))(t)
	defer log.Close()
	run.cmd.Stdout, run.cmd.Stderr = log, log
	require.NoError(t, run.cmd.Start())
	go func() {
		defer close(run.done)
		_ = run.cmd.Wait()
	}()
	return run
}

func (r *kubeadmRun) output() string {
	text, _ := os.ReadFile(r.log)
	return string(text)
}

func (r *kubeadmRun) ended() (ended, failed bool) {
	select {
	case <-r.done:
		return true, !r.cmd.ProcessState.Success()
	default:
		return false, false
	}
}

func (r *kubeadmRun) stop() {
	_ = r.cmd.Process.Kill()
	<-r.done
}

func TestKubeletTakesTheKubeconfigOfDiscover(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	s, node := stage(t), sandbox.NewNode(t)
	node.Put("/etc/kubernetes/bootstrap-kubelet.conf",
		must(cp.Run(cp.Path("kubejoin"), append([]string{"discover"}, joinArgs(t, s.Join)...)...))(t))
	node.Put("/var/lib/kubelet/config.yaml", "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n")
	node.Shell("systemctl start kubelet")
	require.NoError(t, controlplane.Await("the Node", func() bool {
		return hasKubeletsNode(t, s) || node.KubeletExited()
	}))
	assert.True(t, hasKubeletsNode(t, s), node.KubeletLog())
}
