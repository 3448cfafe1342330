//go:build conformance

package conformance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/token"
)

// While a node is waited for, the control plane goes through an outage. The Node then comes.
func TestWaitSurvivesARestart(t *testing.T) {
	for name, outage := range map[string]func(t *testing.T, awaitLooks func(int)){
		"the API server restarts": func(t *testing.T, awaitLooks func(int)) {
			for range 2 {
				cp.StopAPIServer()
				awaitLooks(2)
				require.NoError(t, cp.RestartAPIServer())
				awaitLooks(2)
			}
			require.NoError(t, cp.RunManager(fault.Healthy()))
		},
		"the controller manager is down for twenty looks": func(t *testing.T, awaitLooks func(int)) {
			cp.KillManager()
			awaitLooks(20)
			require.NoError(t, cp.RunManager(fault.Healthy()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, looks, ended := stage(t), make(chan struct{}), make(chan kubejoin.Report, 1)
			config := diagnose.Config{Join: s.Join, Admin: s.Admin, Node: "late", OnProgress: func(string) {
				select {
				case looks <- struct{}{}:
				default:
				}
			}}
			go func() {
				report, _ := diagnose.Wait(t.Context(), config)
				ended <- report
			}()
			outage(t, func(count int) {
				for range count {
					select {
					case <-looks:
					case report := <-ended:
						require.FailNow(t, "the wait has ended", "%v", report.Findings)
					}
				}
			})
			ready := corev1.NodeStatus{
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			}
			must(cp.Client.CoreV1().Nodes().Create(t.Context(),
				&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "late"}, Status: ready}, metav1.CreateOptions{}))(t)
			assert.NoError(t, (<-ended).Err())
		})
	}
}

func TestALeaseThatIsLeftFromLeaderElectionIsNoFault(t *testing.T) {
	s := stage(t)
	leases, old := cp.Client.CoordinationV1().Leases("kube-system"), metav1.NewMicroTime(time.Now().Add(-time.Hour))
	cp.KillManager()
	lease := must(leases.Get(t.Context(), "kube-controller-manager", metav1.GetOptions{}))(t)
	lease.Spec.RenewTime = &old
	must(leases.Update(t.Context(), lease, metav1.UpdateOptions{}))(t)
	defer must(cp.SpawnManager("--leader-elect=false", "--controllers=*,bootstrapsigner",
		"--use-service-account-credentials"))(t).Stop()
	s.Join.Token = must(store().Create(t.Context(), token.NodeSpec(time.Hour)))(t).Token
	require.NoError(t, discovery.WaitSigned(t.Context(), cp.Client.CoreV1().ConfigMaps("kube-public"), s.Join.Token))

	assert.NoError(t, must(diagnose.Run(t.Context(), diagnose.Config{Join: s.Join, Admin: s.Admin}))(t).Err())
}
