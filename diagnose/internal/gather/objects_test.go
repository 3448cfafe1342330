package gather

import (
	"crypto/x509/pkix"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
)

func TestWhatIsKeptOfANode(t *testing.T) {
	const taint = "taints: [{key: node.cloudprovider.kubernetes.io/uninitialized}]"
	conditions := func(list string) string { return "status: {conditions: [" + list + "]}" }
	for text, want := range map[string]snapshot.Node{
		conditions("{type: Ready, status: 'True', message: a}, {type: DiskPressure, status: 'False'}"): {Ready: "True"},
		conditions("{type: Ready, status: 'False', message: a}"): {Ready: "False",
			Why: "a"},
		conditions("{type: DiskPressure, status: 'True'}, {type: PIDPressure, status: Unknown}"): {DiskPressure: true},

		conditions("{type: PIDPressure, status: 'True'}"):    {Pressure: "PIDPressure"},
		conditions("{type: MemoryPressure, status: 'True'}"): {Pressure: "MemoryPressure"},
		conditions("{reason: CiliumIsUp}, {reason: Other}"):  {OwnIPAM: true},

		"metadata: {annotations: {projectcalico.org/IPv4Address: a, b: c}}": {OwnIPAM: true},
		"metadata: {annotations: {ovn.kubernetes.io/cidr: a}}":              {OwnIPAM: true},
		"metadata: {annotations: {projectcalico.org/labels: a}}":            {},
		"spec: {" + taint + "}":                {AwaitsProvider: true},
		"spec: {providerID: a, " + taint + "}": {},
		"spec: {taints: [{key: other}]}":       {},
		"spec: {podCIDR: 10.0.0.0/24, podCIDRs: [10.0.0.0/24, 'fd00::/64']}": {
			CIDRs: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24"), netip.MustParsePrefix("fd00::/64")}},
		"spec: {podCIDR: 10.0.0.0/24}": {CIDRs: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}},
	} {
		if want.Ready == "" {
			want.Ready = corev1.ConditionUnknown
		}
		assert.Equal(t, want, nodeOf(object[corev1.Node](t, text)), text)
	}
}

func TestWhatIsKeptOfAPodOfTheControlPlane(t *testing.T) {
	const pod = `{metadata: {labels: {component: main}}, spec: {containers: [{name: first, args: [--a=1]},
		{name: main, command: [x, --b=2], args: [--password=secret]}, {name: last}]},
		status: {containerStatuses: [{name: main, %s}, {name: last, state: {terminated: {}}}]}}`
	for status, want := range map[string]snapshot.Pod{
		"ready: true":  {Ready: true},
		"ready: false": {},
		"state: {waiting: {reason: ContainerCreating}}": {},
		"state: {waiting: {reason: CrashLoopBackOff}}":  {Trouble: "is in CrashLoopBackOff"},
		"state: {terminated: {exitCode: 2}}":            {Trouble: "exited with status 2"},
	} {
		got := podOf(object[corev1.Pod](t, fmt.Sprintf(strings.ReplaceAll(pod, "\t", " "), status)))
		assert.Equal(t, dualstack.Arg{Name: "b", Value: "2"}, got.Args[0])
		assert.NotContains(t, fmt.Sprint(got.Args), "secret")
		assert.Len(t, got.Args, 2)
		want.Component, want.Args = "main", got.Args
		assert.Equal(t, want, got, status)
	}
	assert.Len(t, podOf(object[corev1.Pod](t, "spec: {containers: [{args: [--a=1], name: a}, {name: b}]}")).Args, 1)
}

func TestWhatIsKeptOfACertificateRequest(t *testing.T) {
	for _, c := range []struct {
		name, status string
		want         snapshot.Request
	}{
		{"system:node:a", "", snapshot.Request{Node: "a"}},
		{"a", "certificate: YQ==", snapshot.Request{Issued: true}},
		{"a", "conditions: [{type: Failed, status: 'True'}]", snapshot.Request{Failed: true}},
		{"a", "conditions: [{type: Approved, status: 'True'}]", snapshot.Request{Approved: time.Unix(0, 0)}},
		{"a", "conditions: [{type: Denied, status: 'True', reason: Policy}]", snapshot.Request{Denial: `"Policy"`}},
	} {
		_, request, err := csr.New(pkix.Name{CommonName: c.name}, "", nil)
		require.NoError(t, err)
		request.Name, request.Status = "", *object[certificatesv1.CertificateSigningRequestStatus](t, c.status)
		assert.Equal(t, c.want, requestOf(request), c.status)
	}
	assert.Zero(t, requestOf(&certificatesv1.CertificateSigningRequest{}))
}

func TestAQueueMovesWhenAWaitingRequestDoes(t *testing.T) {
	const approved = "conditions: [{type: Approved, status: 'True'}]"
	for status, want := range map[string][2]bool{"": {}, approved: {true, false}, "certificate: YQ==": {false, true}} {
		s := serve(t, map[string]string{"requests": fmt.Sprintf("items: [{metadata: {name: a}, status: {%s}}, "+
			"{metadata: {name: b}}, {metadata: {name: new}, status: {certificate: YQ==, %s}}]", status, approved)})
		got := listRequests(t.Context(), s.asAdmin(t).admin.client,
			[]snapshot.Request{{Name: "a", Node: "a"}, {Name: "b", Node: "b"}}).Value
		assert.Equal(t, want, [2]bool{got.Approving, got.Signing}, status)
	}
}

func TestWhatIsKeptOfTheConfigurations(t *testing.T) {
	const heading = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
	var o objects
	stored := object[corev1.ConfigMap](t,
		"metadata: {managedFields: [{time: '2026-01-02T00:00:00Z'}, {time: '2026-01-01T00:00:00Z'}, {}]}")
	stored.Data = map[string]string{"ClusterConfiguration": heading + "etcd: {external: {keyFile: /a}}\n" +
		"scheduler: {extraArgs: [{name: bind-address, value: '::'}, {name: v, value: '2'}]}"}
	c := o.clusterOf(stored)
	assert.True(t, c.Readable && c.ExternalEtcd && c.Flaw == "" && c.APIVersion == "v1beta4", c)
	assert.Equal(t, []string{"external-etcd.key"}, c.EtcdFiles)
	assert.Equal(t, map[string]string{"scheduler.extraArgs[0]": "::"}, c.BindAddresses)
	assert.Equal(t, "2026-01-02", c.Changed.UTC().Format(time.DateOnly))
	assert.Equal(t, "/etc/kubernetes/pki", o.certificatesDir)
	assert.False(t, o.clusterOf(&corev1.ConfigMap{}).Readable)

	assert.NotEmpty(t, o.kubeletOf(&corev1.ConfigMap{Data: map[string]string{"kubelet": "a: ["}}).Flaw)
	assert.Empty(t, o.kubeletConfig)
	text := "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 7\n"
	stored.Data["kubelet"] = text
	assert.Equal(t, "7", o.kubeletOf(stored).Settings["maxPods"].Value)
	assert.Equal(t, text, objects{}.or(o).kubeletConfig)

	cipher, err := certkey.New(strings.Repeat("ab", 32))
	require.NoError(t, err)
	assert.Equal(t, map[string]snapshot.Sealed{"a": snapshot.Opens, "b": snapshot.Closed, "c": snapshot.Empty},
		statesOf(map[string][]byte{"a": cipher.Seal([]byte("a")), "b": []byte("b"), "c": nil}, cipher))
}

func TestTheLeaseIsWhereTheFlagsPutIt(t *testing.T) {
	assert.Equal(t, leaseIn("kube-system", "kube-controller-manager"), leasePath(nil))
	assert.Equal(t, leaseIn("a", "b"), leasePath(dualstack.ParseArgs([]string{
		"--leader-elect-resource-namespace=a", "--leader-elect-resource-name=b"})))
}
