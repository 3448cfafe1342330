//go:build conformance

package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
)

// TestControlPlaneMachines diagnoses machines at which a real control-plane join stops, before it and after it.
func TestControlPlaneMachines(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	for _, row := range []struct {
		name    string
		code    k.Code
		says    string
		arrange func(bench)
	}{
		{"no key and no certificates", k.CodeKubeadmCertsMissing, "failure loading certificate", func(b bench) {
			b.Join.CertificateKey = joinconfig.CertificateKey{}
		}},
		{"one CPU", k.CodePreflightFailed, "NumCPU", func(b bench) {
			b.Join.IgnorePreflightErrors = []string{"Mem"}
			through("taskset 1")(b)
		}},
		{"an old admin.conf", k.CodeLeftoverFiles, "admin.conf", func(b bench) {
			b.node.Shell("kubeadm init phase certs ca --cert-dir /run/old --kubernetes-version " + cp.Version +
				"; kubeadm init phase kubeconfig admin --cert-dir /run/old --kubernetes-version " + cp.Version)
		}},
		{"data in another folder of etcd", k.CodeLeftoverFiles, "/opt/etcd is not empty", func(b bench) {
			b.node.Shell("mkdir -p /opt/etcd/member")
			b.EditStored(kubeadm.StoredCluster, func(doc map[string]any) {
				doc["etcd"] = map[string]any{"local": map[string]string{"dataDir": "/opt/etcd"}}
			})
		}},
		{"no Pod of etcd", k.CodeEtcdMemberUnhealthy, "etcd endpoints", func(bench) {}},
	} {
		t.Run(row.name, func(t *testing.T) {
			b := newBench(t)
			require.NoError(t, b.Arrange((*fault.Stage).JoinControlPlane))
			b.node.Shell("mkdir -p " + cp.Path("pki") + "; mount -t tmpfs none " + cp.Path("pki"))
			b.Join.ImagePullPolicy, b.Join.IgnorePreflightErrors = corev1.PullNever, []string{"NumCPU", "Mem"}
			row.arrange(b)
			var admin []string
			if row.code == k.CodeEtcdMemberUnhealthy {
				admin = []string{"--kubeconfig", cp.AdminFile(), "--machine"}
			}
			assertFirstError(t, "before", row.code, b.diagnose(admin...))
			out, err := b.node.Command("kubeadm", "join", "--config", joinFile).CombinedOutput()
			require.Error(t, err)
			assert.Contains(t, string(out), row.says)
			after := b.diagnose(admin...)
			assertFirstError(t, "after", row.code, after)
			assert.NotContains(t, after.Findings[0].Fix, "/opt/etcd.old")
		})
	}
}
