package gather

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/discovery/clientcert"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/conn/deadline"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
)

func requestOf(object *certificatesv1.CertificateSigningRequest) snapshot.Request {
	r := snapshot.Request{
		Name: object.Name, Groups: object.Spec.Groups, Created: object.CreationTimestamp.Time,
		Issued: len(object.Status.Certificate) > 0, Failed: csr.Condition(object, certificatesv1.CertificateFailed) != nil,
	}
	if parsed := csr.Parse(object); parsed != nil && len(parsed.DNSNames)+len(parsed.IPAddresses) == 0 {
		if name, isNode := strings.CutPrefix(parsed.Subject.CommonName, "system:node:"); isNode {
			r.Node = name
		}
	}
	if c := csr.Condition(object, certificatesv1.CertificateApproved); c != nil {
		r.Approved = cmp.Or(c.LastUpdateTime.Time, r.Created, time.Unix(0, 0))
	}
	if c := csr.Condition(object, certificatesv1.CertificateDenied); c != nil {
		r.Denial = quote.Value(strings.Trim(c.Reason+": "+c.Message, ": "))
	}
	return r
}

// listRequests says too whether a queue has moved since an earlier list.
func listRequests(ctx context.Context, c *apiclient.Client, earlier []snapshot.Request) fact.Fact[snapshot.Requests] {
	items, err := apiclient.List(ctx, c, apiclient.Requests,
		url.Values{"fieldSelector": {"spec.signerName=" + builtinrbac.KubeletSigner}}, requestOf)
	now, before := snapshot.Requests{Items: items}, map[string]snapshot.Request{}
	for _, r := range earlier {
		before[r.Name] = r
	}
	for _, r := range items {
		if old := before[r.Name]; old.Waits() {
			now.Approving, now.Signing = now.Approving || !r.Approved.Equal(old.Approved), now.Signing || r.Issued
		}
	}
	return fact.Of(now, err)
}

// glance is long enough for a controller manager that is busy to finish some requests.
const glance = 600 * time.Millisecond

// watchRequests looks twice if a request has waited long, since it may be in a queue that moves.
func (l *Collector) watchRequests(ctx context.Context, c *apiclient.Client) fact.Fact[snapshot.Requests] {
	first := listRequests(ctx, c, nil)
	if slices.ContainsFunc(first.Value.Items, snapshot.Request.Waits) && len(first.Value.Items) > 1 {
		deadline.Extend(ctx, glance)
		if apicall.Sleep(ctx, glance) == nil {
			return listRequests(ctx, c, first.Value.Items)
		}
	}
	return first
}

// standInName is the node's name in a dry run or a rehearsal when its own is not known.
const standInName = "kubejoin-rehearsal"

func (c Config) triedName() string {
	if kubeadm.IsNodeName(c.Given.NodeName) {
		return c.Given.NodeName
	}
	return standInName
}

// tryRequest makes a dry run of the kubelet's certificate request, as the token.
func (l *Collector) tryRequest(ctx context.Context) {
	wanted := clientcert.ForNode(l.triedName())
	if _, request, err := csr.New(wanted.Subject, wanted.SignerName, nil); err == nil && l.session.client != nil {
		request.Name, request.GenerateName = "", "csr-"
		l.s.Request = fact.Known(l.tryWrite(ctx, l.session.client, l.session.roundTrip, write{method: http.MethodPost,
			path: apiclient.Requests, group: certificatesv1.GroupName, resource: "certificatesigningrequests", object: request}))
	}
}

// register sends the Node that the kubelet would, and asks what the kubelet may do.
func (l *Collector) register(
	ctx context.Context, c *apiclient.Client, name string, authorizer rbac.Authorizer,
) snapshot.Registration {
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: l.Join.Taints}, ObjectMeta: metav1.ObjectMeta{
		Name: name,
		Labels: map[string]string{
			corev1.LabelHostname:   name,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: runtime.GOARCH,
		},
	}}
	for _, arg := range l.Join.KubeletArgs {
		if extra, err := labels.ConvertSelectorToLabelsMap(arg.Value); arg.Name == "node-labels" && err == nil {
			maps.DeleteFunc(extra, func(key, _ string) bool { return !kubelet.MaySetLabel(key) }) // another check names those
			maps.Copy(node.Labels, extra)
		}
	}
	r := snapshot.Registration{Name: name}
	together(func() {
		create := write{method: http.MethodPost, path: nodesPath, resource: "nodes", object: node}
		r.DryRun = l.tryWrite(ctx, c, l.Timeout/5, create)
	}, func() {
		r.Review = l.review(ctx, authorizer, []rbac.Expectation{{
			Name: "node", Identity: nodeIdentity(name), Code: kubejoin.CodeNodePermissionMissing,
			Breaks: "the kubelet cannot register or update its Node, though kubeadm may say that it has joined",
			Actions: []rbac.Action{
				{Verb: "create", Resource: "nodes"}, {Verb: "get", Resource: "nodes", Name: name},
				{Verb: "patch", Resource: "nodes", Subresource: "status", Name: name},
			},
		}})
	})
	return r
}

func nodeIdentity(name string) rbac.Identity {
	return rbac.Identity{User: "system:node:" + name, Groups: []string{"system:nodes"}}
}

func (l *Collector) tryAsNode(ctx context.Context) {
	if name := l.triedName(); l.s.Admin.Usable {
		l.s.AsNode = fact.Known(l.register(ctx, l.adminAs(nodeIdentity(name)), name, l.admin.authorizer))
	}
}

// registerWith tries a node's certificate on the verified server.
func (l *Collector) registerWith(ctx context.Context, name string, certificate, key []byte) (r snapshot.Registration,
	node fact.Fact[snapshot.Node]) {
	c, err := l.verifiedClient(&rest.Config{
		Host: l.node.target.String(), TLSClientConfig: rest.TLSClientConfig{CertData: certificate, KeyData: key},
	}, l.Route)
	r.Failure = fact.FailureOf(err)
	if err == nil {
		together(func() { r = l.register(ctx, c, name, self(c, nodeIdentity(name))) },
			func() { node = get(ctx, c, nodesPath+"/"+name, nodeOf) })
	}
	return r, node
}

// Rehearse asks for a real certificate, unless that could do harm or is sure to fail.
func (l *Collector) Rehearse(ctx context.Context) {
	node, leftOut := l.s.Node, ""
	switch {
	case l.session.client == nil || l.node.target == nil:
		return
	case node.Value.Ready == corev1.ConditionTrue, l.s.OwnNode.OK() && l.s.OwnNode.Value.Ready != corev1.ConditionUnknown:
		leftOut = "a Ready Node has this name"
	case node.Failure != nil && !node.Absent():
		leftOut = "it is not known whether a Ready Node has this name"
	case l.s.Request.Value.Failure != nil:
		leftOut = "a dry run of the certificate request failed"
	default:
		l.s.Rehearsal = l.rehearse(ctx)
		return
	}
	l.s.Rehearsal = fact.Without[snapshot.Rehearsal]("the rehearsal was left out: %s", leftOut)
}

func (l *Collector) rehearse(ctx context.Context) fact.Fact[snapshot.Rehearsal] {
	// A working controller manager takes milliseconds, unless there is a queue.
	const wait, longestQueue = 5 * time.Second, 2 * time.Minute
	s, request := l.session, clientcert.ForNode(l.triedName())
	request.NamePrefix, request.Lifetime, request.Timeout = standInName+"-", 10*time.Minute, longestQueue
	request.RequestTimeout, request.Logger = l.Timeout, l.Logger
	deadline.Extend(ctx, wait+2*s.roundTrip+l.Timeout)
	waiting, stop := deadline.After(ctx, wait+2*s.roundTrip)
	var credential *clientcert.Credential
	var err error
	together(func() {
		defer stop()
		credential, err = clientcert.Obtain(waiting, &rest.Config{Host: s.config.Host, Transport: s.client.Transport},
			request)
	}, func() {
		for queue := l.s.Requests.Value; apicall.Sleep(waiting, time.Second) == nil; {
			start := time.Now()
			queue = listRequests(waiting, s.client, queue.Items).Value
			if queue.Approving || queue.Signing {
				deadline.Extend(waiting, time.Second+time.Since(start))
			}
		}
	})
	r, failure := snapshot.Rehearsal{
		Request: snapshot.Request{Node: l.triedName(), Issued: err == nil},
	}, &clientcert.Error{}
	errors.As(err, &failure)
	switch r.Request.Name = failure.Name; {
	case err == nil:
		config := credential.RESTConfig()
		r.Registration, _ = l.registerWith(ctx, l.triedName(), config.CertData, config.KeyData)
	case errors.Is(err, context.DeadlineExceeded) && failure.Reason != clientcert.Unreachable: // the queue still moves
		return fact.Of(r, context.DeadlineExceeded)
	case failure.Reason == clientcert.NotIssued:
		r.Request.Approved = l.s.Now
	case failure.Reason == clientcert.Denied:
		r.Request.Denial = quote.Value(failure.Err.Error())
	case failure.Reason == clientcert.RefusedByAdmission:
		r.Refusal = writeFailure(failure.Err)
	case failure.Reason != clientcert.Pending:
		return fact.Of(r, err)
	}
	return fact.Known(r)
}
