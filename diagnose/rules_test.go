package diagnose_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/discovery/clientcert"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
	"github.com/kubejoin/kubejoin/internal/testing/rules"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

// For every fault, from the node and as the admin: the snapshot holds no secret and can be saved, nothing is
// written, and the token goes only to a server that is verified.
func TestRulesHoldForEveryFault(t *testing.T) {
	for i, name := range fault.Names() {
		if testing.Short() && i%8 != 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := discoverytest.New(t, discoverytest.Fault(name))
			for _, config := range []diagnose.Config{cluster.DiagnoseConfig(), asAdmin(cluster)} {
				s, err := diagnose.Snapshot(config, t.Context())
				require.NoError(t, err)
				saved, err := json.Marshal(s)
				require.NoError(t, err)
				secrets := []string{
					config.Join.Token.RevealSecret(),
					cluster.AdminConfig().BearerToken,
					config.Join.CertificateKey.Reveal(),
				}
				for _, secret := range secrets {
					assert.True(t, secret == "" || !strings.Contains(string(saved), secret), "the snapshot holds a secret")
				}
				var loaded snapshot.Snapshot
				require.NoError(t, json.Unmarshal(saved, &loaded))
				report := checks.Judge(s, cause.WordingOf(t.Context()))
				assert.Equal(t, report, checks.Judge(&loaded, cause.WordingOf(t.Context())))
				rules.Report(t, report, secrets...)
				for _, r := range cluster.Requests() {
					assert.True(t, r.Method == http.MethodGet || r.DryRun || strings.HasSuffix(r.Path, "reviews"), r)
					assert.False(t,
						r.Credentials && config.Admin == nil && (s.Trust.Verified == "" || report.Has(kubejoin.CodeCAPinMismatch)))
				}
			}
		})
	}
}

// Whatever read fails, there is no all-clear.
func TestNoFailedRequestIsDropped(t *testing.T) {
	healthy := discoverytest.New(t, discoverytest.WithControlPlaneJoin())
	healthy.Clientset().ClearActions()
	run(t, asAdmin(healthy))
	requests := map[[2]string]bool{}
	for _, action := range healthy.Clientset().Actions() {
		requests[[2]string{action.GetVerb(), action.GetResource().Resource}] = true
	}
	require.Contains(t, requests, [2]string{"list", "certificatesigningrequests"})
	for request := range requests {
		cluster := discoverytest.New(t, discoverytest.WithControlPlaneJoin())
		refuse(cluster, request[0], request[1], errors.New("etcd is down"))
		config := asAdmin(cluster)
		if request == [2]string{"list", "secrets"} { // a node's own token is read by its name
			config.Join = joinconfig.Params{}
		}
		assert.NotEqual(t, kubejoin.Clean, kubejoin.Gate{}.Outcome(run(t, config)), request)
	}
}

func TestPinsOutrankEveryOtherCA(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.PinMismatch)
	config := asAdmin(cluster)
	config.CAData = cluster.CAData()
	s, err := diagnose.Snapshot(config, t.Context())
	require.NoError(t, err)
	assert.Empty(t, s.Trust.Verified)
	assert.False(t, s.Session.Value.Accepted)
}

func TestAViewerGetsNoVerdict(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.JoinPermissionMissing)
	viewer := rbac.Expectation{Name: "view", Identity: rbac.Identity{User: "viewer"}}
	for _, resource := range []string{"pods", "configmaps"} {
		viewer.Actions = append(
			viewer.Actions,
			rbac.Action{Verb: "get", Resource: resource},
			rbac.Action{Verb: "list", Resource: resource},
		)
	}
	require.NoError(t, rbac.Ensure(t.Context(), cluster.Clientset().RbacV1(), rbac.Objects(viewer)))
	addPod(t, cluster, "kube-controller-manager", corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		"--controllers=*,bootstrapsigner")
	config := asAdmin(cluster)
	config.Join, config.Admin.Impersonate.UserName = joinconfig.Params{}, "viewer"
	assert.Equal(t, kubejoin.Inconclusive, kubejoin.Gate{}.Outcome(run(t, config)))
}

func TestAQueueThatMovesIsNotStuck(t *testing.T) {
	for moves, want := range map[bool]kubejoin.Code{true: "", false: kubejoin.CodeCSRNotIssued} {
		cluster, queue := discoverytest.New(t), &certificatesv1.CertificateSigningRequestList{}
		wanted := clientcert.ForNode("burst")
		_, request, err := csr.New(wanted.Subject, wanted.SignerName, nil)
		require.NoError(t, err)
		request.CreationTimestamp, request.Spec.Groups = metav1.NewTime(time.Now().Add(-time.Minute)),
			[]string{"system:bootstrappers", token.NodeGroup, "system:authenticated"}
		request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
			{Type: certificatesv1.CertificateApproved},
		}
		for n := range 300 {
			request.Name = fmt.Sprint("csr-", n)
			queue.Items = append(queue.Items, *request)
		}
		done := 0
		cluster.Clientset().
			PrependReactor("list", "certificatesigningrequests", func(clienttesting.Action) (bool, runtime.Object, error) {
				if done++; moves {
					queue.Items[done].Status.Certificate = []byte("issued")
				}
				return true, queue.DeepCopy(), nil
			})
		cases.Want{Code: want}.Check(t, fmt.Sprint(moves), run(t, asAdmin(cluster)))
	}
}

type countingConn struct {
	net.Conn
	read *atomic.Int64
}

func (c countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

func TestALargeClusterInfoIsReadOnlyOnce(t *testing.T) {
	info := `{"kind": "ConfigMap", "metadata": {"uid": "a"}, "data": {"b": "` + strings.Repeat("c", 15<<20) + `"}}`
	server := httptest.NewTLSServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, info) }))
	defer server.Close()
	var read atomic.Int64
	report := run(t, diagnose.Config{Join: joinconfig.Params{Endpoint: server.Listener.Addr().String()},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return countingConn{conn, &read}, err
		}})
	cases.Want{Code: kubejoin.CodeClusterInfoMalformed}.Check(t, "node", report)
	assert.Less(t, read.Load(), int64(2*len(info)))
}

func TestSilenceIsNoPass(t *testing.T) {
	config := diagnose.Config{Join: joinconfig.Params{Endpoint: "127.0.0.1:1"}}
	for _, step := range diagnose.Steps(config, kubejoin.Report{}) {
		assert.Equal(t, diagnose.Skipped, step.State, step.Name)
	}
	everything := snapshot.Given{
		Question: snapshot.AboutJoin,
		Admin:    true, Machine: true, Rehearse: true, Kubelet: true, ControlPlane: true, NodeName: "a",
	}
	report := checks.Judge(&snapshot.Snapshot{Given: everything}, cause.WordingOf(t.Context()))
	assert.Empty(t, report.Checked)
	assert.Len(t, report.Skipped, len(checks.Steps(everything)))
	stored := kubejoin.Report{Findings: []kubejoin.Finding{{Code: kubejoin.CodeTokenExpired, Severity: kubejoin.Error}}}
	assert.Contains(t, diagnose.Steps(config, stored), diagnose.Step{Name: "token", State: diagnose.Broke})
}

func ExampleRepeat() {
	cluster, _ := discoverytest.Start()
	defer cluster.Close()
	gate := kubejoin.Gate{FailOn: kubejoin.Warning}
	report, err := diagnose.Repeat(
		context.Background(),
		cluster.DiagnoseConfig(),
		diagnose.Repetition{For: time.Minute, Gate: gate},
	)
	fmt.Println(gate.Outcome(report) == kubejoin.Clean, err)
	// Output: true <nil>
}
