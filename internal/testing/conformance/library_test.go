//go:build conformance

package conformance

import (
	"context"
	"crypto/x509/pkix"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/clientcert"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testing/controlplane"
	"github.com/kubejoin/kubejoin/internal/testing/sandbox"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

func TestKubeadmJoinsAndUpgradesOnAClusterThatOpenSetUp(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	bare := must(controlplane.StartBare())(t)
	defer bare.Stop()
	require.NoError(t, bare.RunManager(fault.Healthy()))
	open := func() string { return must(bare.Run("open", "-kubeconfig", bare.AdminFile()))(t) }
	printed := open()
	require.NoError(t, bare.SyncRBAC())

	mark := bare.AuditMark()
	assert.Equal(t, printed, open())
	ofOpen := slices.DeleteFunc(must(bare.Audit(mark))(t), func(e controlplane.Event) bool {
		return !strings.HasPrefix(e.UserAgent, "open/")
	})
	require.NotEmpty(t, ofOpen)
	for _, e := range ofOpen {
		assert.Contains(t, []string{"get", "list"}, e.Verb, "a second run writes nothing: %s", e.RequestURI)
	}

	params, _, err := joinconfig.Parse([]byte(printed))
	require.NoError(t, err)
	node := sandbox.NewNode(t)
	attempt := realJoin(t, &fault.Stage{Client: bare.Client, Join: params}, node)
	require.True(t, attempt.registered, attempt.log)

	node.Shell("sed -i /clusterDomain/d /var/lib/kubelet/config.yaml; kubeadm upgrade node phase kubelet-config")
	assert.Contains(t, node.Read("/var/lib/kubelet/config.yaml"), "clusterDomain: cluster.local")
}

// ensureVariable makes the test binary a program that calls EnsureCertificates on the control plane
// in the folder that it names, and prints the key.
const ensureVariable = "KUBEJOIN_ENSURE_CERTIFICATES"

func ensureCertificatesIn(dir string) (joinconfig.CertificateKey, error) {
	admin, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "conf/super-admin.conf"))
	if err != nil {
		return joinconfig.CertificateKey{}, err
	}
	secrets := kubernetes.NewForConfigOrDie(admin).CoreV1().Secrets("kube-system")
	return joinconfig.EnsureCertificates(context.Background(), secrets, os.DirFS(filepath.Join(dir, "pki")), time.Hour)
}

// tokensOfUploads counts the token Secrets without usages.
func tokensOfUploads(t *testing.T) int {
	return len(slices.DeleteFunc(must(store().List(t.Context(), nil))(t), func(e token.Entry) bool {
		return len(e.Spec.Usages) > 0
	}))
}

// requireDownload has kubeadm download the certificates, and compares them with the control plane's.
func (b bench) requireDownload(files string) {
	b.node.Shell("mkdir -p " + cp.Path("pki") + "; mount -t tmpfs none " + cp.Path("pki"))
	writeJoin(b.T, b.node, b.Join)
	b.node.Shell("kubeadm join phase control-plane-prepare download-certs --config " + joinFile)
	for name := range strings.FieldsSeq(files) {
		file := cp.Path("pki/" + name)
		assert.True(b.T, slices.Equal(must(os.ReadFile(file))(b.T), must(b.node.Command("cat", file).Output())(b.T)), name)
	}
}

func TestKubeadmDownloadsOurCertificates(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	const all = "ca.key sa.key sa.pub front-proxy-ca.key etcd/ca.crt etcd/ca.key"
	secrets := cp.Client.CoreV1().Secrets("kube-system")
	// arrange leaves an upload of kubeadm's, which ours then replace.
	arrange := func(t *testing.T) bench {
		b := newBench(t)
		require.NoError(t, b.Arrange((*fault.Stage).JoinControlPlane))
		return b
	}

	t.Run("20 calls of EnsureCertificates and another process", func(t *testing.T) {
		b, keys := arrange(t), make([]string, 20)
		var calls sync.WaitGroup
		for i := range keys {
			calls.Go(func() {
				key, err := ensureCertificatesIn(cp.Dir)
				assert.NoError(t, err)
				keys[i] = key.Reveal()
			})
		}
		calls.Wait()
		other := exec.CommandContext(t.Context(), must(os.Executable())(t))
		other.Env = []string{ensureVariable + "=" + cp.Dir}
		keys = slices.Compact(append(keys, string(must(other.Output())(t))))
		require.Len(t, keys, 1)
		assert.Equal(t, 1, tokensOfUploads(t))
		b.Join.CertificateKey = must(joinconfig.ParseCertificateKey(keys[0]))(t)
		b.requireDownload(all)
	})

	t.Run("20 calls of UploadCertificates", func(t *testing.T) {
		b := arrange(t)
		b.Join.CertificateKey = must(joinconfig.GenerateCertificateKey())(t)
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() {
				pki := os.DirFS(cp.Path("pki"))
				assert.NoError(t, joinconfig.UploadCertificates(t.Context(), secrets, pki, b.Join.CertificateKey, time.Hour))
			})
		}
		calls.Wait()
		assert.Equal(t, 1, tokensOfUploads(t))
		b.requireDownload(all)
	})

	t.Run("an external CA and stacked etcd", func(t *testing.T) {
		b, pki := arrange(t), t.TempDir()
		require.NoError(t, secrets.Delete(t.Context(), "kubeadm-certs", metav1.DeleteOptions{}))
		require.NoError(t, os.CopyFS(pki, os.DirFS(cp.Path("pki"))))
		for _, name := range []string{"ca.key", "front-proxy-ca.key", "etcd/ca.key"} {
			require.NoError(t, os.Remove(filepath.Join(pki, name)))
		}
		b.Join.CertificateKey = must(joinconfig.EnsureCertificates(t.Context(), secrets, os.DirFS(pki), 0))(t)
		b.requireDownload("ca.crt sa.key etcd/ca.crt")
	})
}

func TestObtainGoesOnWithItsRequestAfterARestart(t *testing.T) {
	s := stage(t)
	bootstrap := must(must(discovery.Discover(t.Context(), s.Join.DiscoveryConfig()))(t).RESTConfig(s.Join.Token))(t)
	request := clientcert.Request{ // nothing approves this by itself
		Subject: pkix.Name{CommonName: "edge-1"}, SignerName: certificatesv1.KubeAPIServerClientSignerName,
		KeyPEM: must(keyutil.MakeEllipticPrivateKeyPEM())(t), NamePrefix: "edge-",
	}
	ours := func() []certificatesv1.CertificateSigningRequest {
		list := must(cp.Client.CertificatesV1().CertificateSigningRequests().List(t.Context(), metav1.ListOptions{}))(t)
		return slices.DeleteFunc(list.Items, func(r certificatesv1.CertificateSigningRequest) bool {
			return !strings.HasPrefix(r.Name, "edge-")
		})
	}
	// whenPending logs for Obtain, which does so once its request waits for an approval.
	whenPending := func(act func()) *slog.Logger {
		return slog.New(slog.NewTextHandler(&watcher{pattern: regexp.MustCompile("pending"), seen: sync.OnceFunc(act)}, nil))
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request.Logger = whenPending(cancel)
	_, err := clientcert.Obtain(ctx, bootstrap, request)
	var failure *clientcert.Error
	require.ErrorAs(t, err, &failure)
	assert.True(t, failure.Retryable)

	request.Logger = whenPending(func() { must(cp.Run("kubectl", "certificate", "approve", failure.Name))(t) })
	credential := must(clientcert.Obtain(t.Context(), bootstrap, request))(t)
	assert.Equal(t, failure.Name, credential.RequestName)
	assert.Len(t, ours(), 1)
}

func TestKubeadmsClusterMeetsNodeUpgradeAndKeepsItsConfiguration(t *testing.T) {
	stage(t)
	live := rbac.Live(cp.Client.AuthorizationV1().SubjectAccessReviews())
	assert.Empty(t, must(rbac.Unmet(t.Context(), live, rbac.NodeUpgrade()...))(t))

	mark := cp.AuditMark()
	require.NoError(t, joinconfig.PublishConfig(t.Context(), cp.Client.CoreV1().ConfigMaps("kube-system"),
		joinconfig.ClusterConfig{KubernetesVersion: cp.Version, ControlPlaneEndpoint: cp.Address}))
	for _, e := range must(cp.Audit(mark))(t) {
		assert.False(t, strings.HasPrefix(e.ObjectRef.Name, "kube") && strings.HasSuffix(e.ObjectRef.Name, "-config") &&
			e.Verb != "get", "%s %s", e.Verb, e.RequestURI)
	}
}

// cloudInitVariable names the folder with the program cloud-init.
const cloudInitVariable = "KUBEJOIN_CLOUD_INIT_BIN"

func TestCloudInitAcceptsOurUserData(t *testing.T) {
	bin := os.Getenv(cloudInitVariable)
	require.NotEmpty(t, bin, "%s is not set; make conformance gets cloud-init and sets it", cloudInitVariable)
	schema := func(file string) (string, error) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "cloud-init"), "schema", "--config-file", file)
		cmd.Env = append(os.Environ(), "PYTHONPATH="+filepath.Join(bin, "../lib/python3/dist-packages"))
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := schema(writeFile(t, "wrong", []byte("#cloud-config\nwrite_files: [{permissions: []}]\n")))
	require.Error(t, err, out)
	require.Contains(t, out, "write_files")

	params := stage(t).Join
	for _, label := range []string{"zone=a", `a="$(reboot)",b='c'`} {
		params.KubeletArgs = []joinconfig.Arg{{Name: "node-labels", Value: label}}
		userData := must(params.CloudConfig(cp.APIVersion()))(t)
		file := writeFile(t, "user-data", userData)
		out, err := schema(file)
		require.NoError(t, err, out)

		report, status := command(t, "check", file)
		assert.Zero(t, status, "%v", report)
		assert.Contains(t, fmt.Sprint(report.Checked), "the join parameters in")
		read, _, err := joinconfig.Parse(userData)
		require.NoError(t, err)
		assert.Equal(t, userData, must(read.CloudConfig(cp.APIVersion()))(t))
	}
}
