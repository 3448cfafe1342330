package diagnose

import (
	"context"
	"maps"
	goruntime "runtime"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/clientcert"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/rbac"
)

// standInName is the node's name in a dry run or a rehearsal when its own is not known.
const standInName = "kubejoin-rehearsal"

func (c Config) triedName() string {
	if kubeadm.IsNodeName(c.nodeName()) {
		return c.nodeName()
	}
	return standInName
}

// tryRequest makes a dry run of the kubelet's certificate request, as the token.
func (e *evidence) tryRequest(ctx context.Context) {
	s := &e.session
	if !s.accepted {
		return
	}
	wanted := clientcert.ForNode(e.triedName())
	_, request, err := csr.New(wanted.Subject, wanted.SignerName)
	if err != nil {
		s.request = dryRun{made: true, err: err}
		return
	}
	request.Name, request.GenerateName = "", "csr-"
	w := write{operation: admissionv1.Create, group: certificatesv1.GroupName, resource: "certificatesigningrequests"}
	s.request = e.tryWrite(ctx, w, s.roundTrip,
		s.client.CertificatesV1().RESTClient().Post().Resource(w.resource).Body(request))
}

// A registration is a dry run of what a kubelet does with its certificate.
type registration struct {
	dryRun
	name string
	// review is made only with a real certificate. The admin has reviews.node.
	review review
}

func nodeIdentity(name string) rbac.Identity {
	return rbac.Identity{User: "system:node:" + name, Groups: []string{"system:nodes"}}
}

// nodeNeeds is what a kubelet must be allowed in order to register and stay Ready.
func nodeNeeds(name string) rbac.Expectation {
	return rbac.Expectation{
		Name: "node", Identity: nodeIdentity(name), Code: kubejoin.CodeNodePermissionMissing,
		Breaks: "the kubelet cannot register or update its Node, though kubeadm may say that it has joined",
		Actions: []rbac.Action{
			{Verb: "create", Resource: "nodes"},
			{Verb: "get", Resource: "nodes", Name: name},
			{Verb: "patch", Resource: "nodes", Subresource: "status", Name: name},
		},
	}
}

// register sends the Node that the kubelet would. With impersonate, the client acts in the node's name.
func (e *evidence) register(ctx context.Context, c client, name string, impersonate bool) registration {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: goruntime.GOARCH,
	}}}
	node.Spec.Taints = e.Join.Taints
	for _, arg := range e.Join.KubeletArgs {
		if extra, err := labels.ConvertSelectorToLabelsMap(arg.Value); arg.Name == "node-labels" && err == nil {
			maps.DeleteFunc(extra, func(key, _ string) bool { return !kubelet.MaySetLabel(key) }) // another check names those
			maps.Copy(node.Labels, extra)
		}
	}
	w := write{operation: admissionv1.Create, resource: "nodes", labels: node.Labels}
	request := c.CoreV1().RESTClient().Post().Resource(w.resource).Body(node)
	if who := nodeIdentity(name); impersonate {
		request.SetHeader("Impersonate-User", who.User).SetHeader("Impersonate-Group", who.Groups...)
	}
	r := registration{dryRun: e.tryWrite(ctx, w, e.RequestTimeout/5, request), name: name}
	if apierrors.IsAlreadyExists(r.err) { // admission came first, and a kubelet takes its old Node over
		r.err = nil
	}
	return r
}

func (e *evidence) tryAsNode(ctx context.Context) {
	if e.admin.usable() {
		e.asNode = e.register(ctx, e.admin.client, e.triedName(), true)
	}
}

// registerWith tries a node's certificate on the verified server.
func (e *evidence) registerWith(ctx context.Context, name string, certificate, key []byte) (r registration,
	node read[*corev1.Node]) {
	config := &rest.Config{
		Host: e.node.target.String(), TLSClientConfig: rest.TLSClientConfig{CertData: certificate, KeyData: key},
	}
	c, err := e.verifiedClient(config, e.route())
	defer c.close()
	if err != nil {
		return registration{dryRun: dryRun{made: true, err: err}, name: name}, node
	}
	var answers review
	together(
		func() { r = e.register(ctx, c, name, false) },
		func() { node = get(ctx, c.CoreV1().Nodes().Get, name) },
		func() {
			self := rbac.Self(c.AuthorizationV1().SelfSubjectAccessReviews(), nodeIdentity(name))
			answers = e.review(ctx, self, []rbac.Expectation{nodeNeeds(name)})
		},
	)
	r.review = answers
	return r, node
}

// A rehearsal is a real certificate request, and a registration with its outcome.
type rehearsal struct {
	// leftOut says why none was made, though it was asked for.
	leftOut      string
	made         bool
	err          error
	registration registration
}

func (r rehearsal) issued() bool { return r.made && r.err == nil }

// rehearsalWait is far more than a working controller manager takes, which is milliseconds.
const rehearsalWait = 5 * time.Second

func (e *evidence) rehearse(ctx context.Context) {
	s, r, node := &e.session, &e.rehearsal, e.objects.node
	switch {
	case !e.Rehearse:
		return
	case !s.accepted || e.node.target == nil:
		r.leftOut = e.notAsked()
	case node.ok() && isReady(node.value), e.alreadyJoined():
		r.leftOut = "a Ready Node has this name"
	case node.made && !node.ok() && !node.absent():
		r.leftOut = "it is not known whether a Ready Node has this name"
	case s.request.err != nil:
		r.leftOut = "a dry run of the certificate request failed"
	}
	if r.leftOut != "" {
		return
	}
	request := clientcert.ForNode(e.triedName())
	request.NamePrefix, request.Lifetime = standInName+"-", 10*time.Minute
	request.Timeout, request.RequestTimeout, request.Logger = rehearsalWait+2*s.roundTrip, e.RequestTimeout, e.Logger
	e.deadline.extend(request.Timeout + e.RequestTimeout)
	var credential *clientcert.Credential
	credential, r.err = clientcert.Obtain(ctx,
		&rest.Config{Host: s.config.Host, Transport: s.client.raw, UserAgent: transport.UserAgent}, request)
	if r.made = true; r.err == nil {
		config := credential.RESTConfig()
		r.registration, _ = e.registerWith(ctx, e.triedName(), config.CertData, config.KeyData)
	}
}
