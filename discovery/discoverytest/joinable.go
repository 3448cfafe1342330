package discoverytest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/token"
)

// AssertJoinable fails the test, with the causes, unless a node with the
// parameters could join the cluster that the clientset holds: [CheckJoin] must
// find no error, and the node's certificate request must qualify for approval.
// It reports whether that is so.
func AssertJoinable(t testing.TB, clientset *fake.Clientset, params joinconfig.Params, options ...Option) bool {
	t.Helper()
	report, err := CheckJoin(t.Context(), clientset, params, options...)
	if err != nil {
		t.Error(err)
	}
	joinable := err == nil
	for _, f := range report.Findings {
		if f.Severity == kubejoin.Error || f.Code == kubejoin.CodeCSRNotAutoApproved {
			t.Errorf("a node could not join: %s\n%s", f, f.Fix)
			joinable = false
		}
	}
	return joinable
}

// CheckJoin diagnoses a join of the cluster that the clientset holds, with the
// admin's view. It works on a copy, and leaves the clientset and its actions as
// they are. The copy gets a stand-in for the server, so no address is dialled,
// and pins are compared with the CA in the clientset's cluster-info.
//
// Parameters may be missing. Without a token, one that is alive is taken.
// [WithClock] sets the time, and [WithKubeadmConfigMaps] fills in the two
// configurations, if they are not the business of the code under test.
// A [Fault] is applied last. One that cannot show with these objects is an error.
func CheckJoin(ctx context.Context, clientset *fake.Clientset, params joinconfig.Params,
	options ...Option) (kubejoin.Report, error) {
	var faults []Fault
	options = slices.DeleteFunc(slices.Clone(options), func(o Option) bool {
		f, isFault := o.(Fault)
		if isFault {
			faults = append(faults, f)
		}
		return isFault
	})
	whole, err := checkJoin(ctx, clientset, params, options, nil)
	if err != nil || len(faults) == 0 {
		return whole, err
	}
	broken, err := checkJoin(ctx, clientset, params, options, faults)
	if err == nil && !slices.ContainsFunc(broken.Findings, func(f kubejoin.Finding) bool { return !whole.Has(f.Code) }) {
		err = fmt.Errorf("discoverytest: the faults %v change nothing with these objects; use New for them", faults)
	}
	return broken, err
}

func checkJoin(
	ctx context.Context, clientset *fake.Clientset, params joinconfig.Params, options []Option,
	faults []Fault,
) (kubejoin.Report, error) {
	if clientset == nil || params.DiscoveryFile != "" {
		return kubejoin.Report{},
			errors.New("discoverytest: a join is checked with a clientset, and without a discovery file")
	}
	objects := appendAll[*corev1.Secret](rbacObjects(clientset.Tracker()), clientset.Tracker())
	for _, configMap := range all[*corev1.ConfigMap](clientset.Tracker(), "") {
		objects = append(objects, completeStub(configMap))
	}
	objects = appendAll[*corev1.Pod](objects, clientset.Tracker())
	snapshot := fake.NewClientset(appendAll[*corev1.Node](objects, clientset.Tracker())...)
	c, err := Start(append(slices.Clone(options), WithClientset(snapshot))...)
	if err != nil {
		return kubejoin.Report{}, err
	}
	defer c.Close()

	var list findings.List
	c.checkLoopback(params.Endpoint, &list)
	params.InsecureSkipPinning = params.InsecureSkipPinning || len(params.Pins) == 0
	if params.Endpoint == "" {
		params.Endpoint = c.Endpoint()
	}
	if params.Token.IsZero() {
		params.Token = c.anyToken(c.stage.Now())
	}
	if params.Token.IsZero() {
		list.Found(cause.NoLiveToken, "kube-system",
			"no live token has both usages")
	} else if report := params.Check(); report.Err() != nil {
		return report, nil
	}
	if err := c.standIn(ctx, params.Pins, &list); err != nil {
		return kubejoin.Report{}, fmt.Errorf("discoverytest: %w", err)
	}
	params.Endpoint, params.Pins = c.stage.Join.Endpoint, c.stage.Join.Pins
	c.stage.Join = params
	for _, f := range faults {
		if err := c.Break(f); err != nil {
			return kubejoin.Report{}, fmt.Errorf(
				"discoverytest: a fault needs objects of kubeadm's that the clientset lacks: %w", err)
		}
	}
	config := c.DiagnoseConfig()
	config.Admin, config.Rehearse = c.AdminConfig(), slices.Contains(faults, SigningCAUntrusted)
	report, err := diagnose.Run(ctx, config)
	return kubejoin.Merge(list.Report(), report), err
}

// completeStub fills in a configuration that is only its kind, which stands for one
// that is not the test's business.
func completeStub(configMap *corev1.ConfigMap) *corev1.ConfigMap {
	for _, s := range []kubeadm.Stored{kubeadm.StoredCluster, kubeadm.StoredKubelet} {
		if configMap.Name == s.Name && strings.TrimSpace(configMap.Data[s.Key]) == "kind: "+s.Kind {
			configMap.Data[s.Key] += "\napiVersion: " + s.Group + "/" + cmp.Or(s.Version, "v1beta4")
		}
	}
	return configMap
}

func (c *Cluster) anyToken(now time.Time) (best token.Token) {
	for _, secret := range all[*corev1.Secret](c.clientset.Tracker(), metav1.NamespaceSystem) {
		t, signs := usable(secret, token.Signing, now)
		if _, authenticates := usable(secret, token.Authentication, now); signs && authenticates &&
			(best.IsZero() || t.ID() < best.ID()) {
			best = t
		}
	}
	return best
}

// checkLoopback judges the published address, which standIn then replaces.
func (c *Cluster) checkLoopback(given string, list *findings.List) {
	clusterInfo := find[*corev1.ConfigMap](c.clientset.Tracker(), metav1.NamespacePublic, api.ConfigMapClusterInfo)
	if clusterInfo == nil || endpoint.IsLoopback(given) {
		return
	}
	content, _ := clusterinfo.Read(clusterInfo)
	if content == nil || content.URL == nil || content.Server == c.Server() ||
		!endpoint.IsLoopback(endpoint.Of(content.URL)) {
		return
	}
	severity := kubejoin.Error
	if given == "" {
		severity = kubejoin.Warning
	}
	list.Found(cause.PublishedLoopback.As(severity),
		"ConfigMap kube-public/cluster-info",
		"after discovery the join goes on with its server, "+quote.Value(content.Server)+
			", which leads each machine to itself")
}

// standIn compares the pins with cluster-info, and then puts this cluster's
// server and CA there. A cluster-info that is unusable is left for diagnosis.
func (c *Cluster) standIn(ctx context.Context, pins []discovery.Pin, list *findings.List) error {
	clusterInfo := find[*corev1.ConfigMap](c.clientset.Tracker(), metav1.NamespacePublic, api.ConfigMapClusterInfo)
	if clusterInfo == nil {
		return nil
	}
	content, _ := clusterinfo.Read(clusterInfo)
	if content == nil {
		return nil
	}
	published, err := discovery.PinsFromPEM(content.CAData)
	if err != nil {
		return err
	}
	if ours := content.Server == c.Server(); !ours && len(pins) > 0 &&
		!slices.ContainsFunc(pins, func(p discovery.Pin) bool { return slices.Contains(published, p) }) {
		list.Found(cause.PinOfOtherCA,
			"ConfigMap kube-public/cluster-info", "--discovery-token-ca-cert-hash matches none of its CA certificates")
	}
	// An installer that runs no signer has signed by itself; that carries over.
	var signed []token.Token
	for _, secret := range all[*corev1.Secret](c.clientset.Tracker(), metav1.NamespaceSystem) {
		if t, ok := usable(secret, token.Signing, c.stage.Now()); ok && jws.VerifyConfigMap(clusterInfo, t) == nil {
			signed = append(signed, t)
		}
	}
	return discovery.Publish(ctx, c.clientset.CoreV1().ConfigMaps(metav1.NamespacePublic), c.Server(), c.CAData(),
		signed...)
}
