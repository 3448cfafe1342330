package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/clientcert"
	"github.com/kubejoin/kubejoin/internal/conn/refusal"
	"github.com/kubejoin/kubejoin/internal/kube/controllers"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

const (
	requestSubject = "the kubelet's certificate request"
	// stuckAfter is how long a request may wait. A working controller manager takes
	// milliseconds, and timestamps have whole seconds.
	stuckAfter = 3 * time.Second
)

// history is what earlier certificate requests of joining nodes show.
type history struct {
	// stuck is the newest request that waits, with none finished since.
	stuck    *certificatesv1.CertificateSigningRequest
	approved bool // whether stuck is
	// issued is when a certificate was last issued.
	issued time.Time
}

func (e *evidence) serverTime() time.Time {
	if date := e.node.answer.Date; !e.admin.usable() && !date.IsZero() && e.Now().Sub(date).Abs() > 2*e.RequestTimeout {
		return date
	}
	return cmp.Or(e.admin.now, e.Now())
}

func (e *evidence) history() (h history) {
	isOurs := func(r *certificatesv1.CertificateSigningRequest) bool { // other groups may have another approver
		inAll := !slices.ContainsFunc(e.reviews.identity.Groups, func(g string) bool {
			return !slices.Contains(r.Spec.Groups, g)
		})
		return len(e.reviews.identity.Groups) > 0 && inAll
	}
	var waiting []*certificatesv1.CertificateSigningRequest
	var approvedOurs time.Time
	for i := range e.objects.requests.value {
		r := &e.objects.requests.value[i]
		approval := csr.Condition(r, certificatesv1.CertificateApproved)
		if approval != nil && isOurs(r) && approval.LastUpdateTime.After(approvedOurs) {
			approvedOurs = approval.LastUpdateTime.Time
		}
		switch parsed := csr.Parse(r); {
		case len(r.Status.Certificate) > 0:
			if r.CreationTimestamp.After(h.issued) {
				h.issued = r.CreationTimestamp.Time
			}
		case parsed == nil || !strings.HasPrefix(parsed.Subject.CommonName, "system:node:") ||
			len(parsed.DNSNames)+len(parsed.IPAddresses) > 0:
		case csr.Condition(r, certificatesv1.CertificateDenied) != nil,
			csr.Condition(r, certificatesv1.CertificateFailed) != nil:
		case isOurs(r) && e.serverTime().Sub(r.CreationTimestamp.Time) > stuckAfter:
			waiting = append(waiting, r)
		}
	}
	for _, r := range waiting {
		approved, created := csr.Condition(r, certificatesv1.CertificateApproved) != nil, r.CreationTimestamp.Time
		overtaken := h.issued.After(created) || !approved && approvedOurs.After(created)
		if !overtaken && (h.stuck == nil || created.After(h.stuck.CreationTimestamp.Time)) {
			h.stuck, h.approved = r, approved
		}
	}
	return h
}

// flagsSince returns from when the controller manager's flags are known to hold.
func (e *evidence) flagsSince() (since time.Time) {
	later := func(t *metav1.Time) {
		if t != nil && t.After(since) {
			since = t.Time
		}
	}
	for _, pod := range e.admin.podsOf(managerName) {
		later(&pod.CreationTimestamp)
	}
	if config := e.objects.kubeadmConfig; config.ok() && since.IsZero() {
		for _, change := range config.value.ManagedFields {
			later(change.Time)
		}
	}
	if lease := e.admin.lease; lease.ok() && lease.value.Spec.AcquireTime != nil {
		later(&metav1.Time{Time: lease.value.Spec.AcquireTime.Time})
	}
	return since
}

// signing says what the controller manager's arguments mean for node certificates.
// With neither a flaw nor proven, they do not tell.
func (e *evidence) signing() (source, flaw, fix string, proven bool) {
	args, source := e.runningManager()
	running := source != ""
	if !running {
		args, source = e.objects.network.ControllerManagerArgs, "ConfigMap kube-system/kubeadm-config"
	}
	if list, given := args.Get("controllers"); given && !controllers.CSRSigner.In(list) {
		return source, "kube-controller-manager does not run the controller csrsigning",
			"Unless another signer issues node certificates, set " +
				quote.Text("--controllers="+controllers.CSRSigner.AddTo(list)) + inManager, false
	}
	key, given := args.Get("cluster-signing-key-file")
	if own, _ := args.Get("cluster-signing-kubelet-client-key-file"); own != "" {
		key = own
	}
	_, whole := args.Get("kubeconfig") // a caller may have given only some of the arguments
	if key == "" && (given || running && whole) {
		return source, "kube-controller-manager has no --cluster-signing-key-file, as in kubeadm's external CA mode",
			"Give each node a kubelet.conf that the external CA signed, or run a signer of your own. " +
				"Or set --cluster-signing-cert-file and --cluster-signing-key-file" + inManager, false
	}
	return source, "", "", running && key != ""
}

const inManager = " in " + manifests + "kube-controller-manager.yaml on each control-plane node, and in kubeadm-config."

// checkRequestAdmission judges the dry run of the certificate request.
func checkRequestAdmission(e *evidence, v *verdict) {
	if d := e.session.request; !refusal.ByAuthorizer(d.err) { // that is the step of permissions
		judgeAdmission(v, stepCertificate, d, requestSubject, "a dry run as the token")
	}
}

// judgeAdmission reports whether a dry run went through.
func judgeAdmission(v *verdict, step string, d dryRun, subject, what string) bool {
	const fix = "Bring the webhook back, or make it or the policy allow this for the groups system:bootstrappers and " +
		"system:nodes."
	switch _, strict := d.matching(); {
	case !d.made:
	case d.err == nil:
		return true
	case refusal.ByAdmission(d.err):
		v.Error(kubejoin.CodeJoinBlockedByAdmission, subject,
			fmt.Sprintf("%s refuses it; %s got: %s", cmp.Or(d.refuser(), "admission"), what, why(d.err)), fix)
	case d.timedOut() && len(strict) > 0:
		v.Error(kubejoin.CodeJoinBlockedByAdmission, subject, fmt.Sprintf(
			"%s got no answer in %s; these webhooks match it and fail closed: %s", what, d.took.Round(time.Second),
			quote.List(strict)), fix)
	default:
		v.unread(step+"/dry-run", "the outcome of "+what, d.err)
	}
	return false
}

// checkIssuance weighs the evidence: a rehearsal outranks earlier requests, and those the arguments.
func checkIssuance(e *evidence, v *verdict) {
	h := e.history()
	if e.rehearsal.made {
		h = e.rehearsalAsHistory(v)
	}
	source, flaw, fix, proven := e.signing()
	_, alive := e.managerDown()
	recent := !h.issued.IsZero() && !h.issued.Before(e.flagsSince().Add(time.Second)) && !e.flagsSince().IsZero()
	if flaw != "" && !e.rehearsal.issued() {
		v.Add(severity(!recent), kubejoin.CodeCSRNotIssued, source, flaw+", so it signs no node certificate", fix)
	}
	mayApprove := e.checkApproval(v, h, proven && alive)
	if h.stuck != nil && h.approved && flaw == "" {
		v.Error(kubejoin.CodeCSRNotIssued, "CertificateSigningRequest "+quote.Text(h.stuck.Name),
			"it is approved, and nothing has signed it. The controller manager has no signing key, as in kubeadm's external "+
				"CA mode; "+
				"or it runs without csrsigning; or it is down",
			e.orFixFirst(v, kubejoin.CodeCSRNotIssued, "Check its --cluster-signing-key-file and --controllers"+inManager))
	}
	switch {
	case e.rehearsal.issued():
		v.Saw(stepCertificate, "a real request was approved and signed")
	case e.Rehearse && !e.rehearsal.made:
		v.Skip(stepCertificate, "the rehearsal was left out: %s", e.rehearsal.leftOut)
	case mayApprove && alive && proven && e.session.request.err == nil:
		v.Saw(stepCertificate, "the controller manager runs with a signing key, and may approve the request")
	case mayApprove && alive && recent && e.session.request.err == nil:
		v.Saw(stepCertificate, "the running controller manager has issued a node certificate, and may approve this one")
	default:
		v.Skip(stepCertificate, "no certificate was asked for; add --rehearse to prove the rest of the join")
	}
}

func (e *evidence) orFixFirst(v *verdict, symptom kubejoin.Code, fix string) string {
	if first, ok := explanation(v.Report(), symptom, func(cause) bool { return true }); ok {
		return fixFirst(first)
	}
	return fix
}

// rehearsalAsHistory turns a rehearsal that got no certificate into a stuck request.
func (e *evidence) rehearsalAsHistory(v *verdict) (h history) {
	failure := &clientcert.Error{}
	if e.rehearsal.err == nil {
		return history{issued: e.serverTime()}
	}
	errors.As(e.rehearsal.err, &failure)
	subject := "CertificateSigningRequest " + quote.Text(failure.Name)
	switch failure.Reason {
	case clientcert.Pending, clientcert.NotIssued:
		h.stuck = &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: failure.Name}}
		h.approved = failure.Reason == clientcert.NotIssued
	case clientcert.Denied:
		v.Error(kubejoin.CodeCSRNotAutoApproved, subject, "an approver denied it: "+why(failure.Err),
			"Find the approver that denies node certificates, and have it accept this node's name.")
	case clientcert.RefusedByAdmission:
		judgeAdmission(v, stepCertificate, dryRun{made: true, err: failure.Err}, requestSubject, "the rehearsal")
	default:
		v.unread(stepCertificate+"/rehearsal", "the rehearsal's request", e.rehearsal.err)
	}
	return h
}

// checkApproval reports whether everything that approves the request is seen to be in place. What
// is missing is a warning, since something else may approve, until a request is seen to be stuck.
func (e *evidence) checkApproval(v *verdict, h history, managerIsSound bool) bool {
	var own verdict
	ofToken := !e.outsideNodeGroup() && own.reviewed(stepCertificate, e.reviews.approval)
	ofManager := own.reviewed(stepCertificate, e.reviews.issuance)
	list := e.managerFlag("controllers", "*", "*")
	if !e.admin.usable() && len(e.ControllerManagerArgs) == 0 {
		given, _ := e.objects.network.ControllerManagerArgs.Get("controllers")
		list = cmp.Or(given, "*")
	}
	if !controllers.CSRApprover.In(list) {
		own.Warn(kubejoin.CodeCSRNotAutoApproved, managerName,
			"it does not run the controller csrapproving, so a node's certificate request stays Pending",
			"Unless something else approves, set "+quote.Text("--controllers="+controllers.CSRApprover.AddTo(list))+inManager)
	}
	report, pending := own.Report(), h.stuck != nil && !h.approved
	for _, f := range report.Findings {
		if f.Code == kubejoin.CodeCSRNotAutoApproved && pending {
			f.Severity, f.Message = kubejoin.Error, f.Message+". The request "+quote.Value(h.stuck.Name)+" is Pending now"
		}
		if f.Code != kubejoin.CodeCSRNotAutoApproved || !e.rehearsal.issued() {
			v.Include(kubejoin.Report{Findings: []kubejoin.Finding{f}})
		}
	}
	v.Include(kubejoin.Report{Skipped: report.Skipped})
	inPlace := ofToken && (ofManager || !report.Has(kubejoin.CodeCSRNotAutoApproved) && e.reviews.issuance.ok()) &&
		controllers.CSRApprover.In(list)
	if pending && !report.Has(kubejoin.CodeCSRNotAutoApproved) {
		// It may be left from a fault that was fixed, which the approver retries ever more slowly.
		v.Add(severity(e.rehearsal.made || !inPlace || !managerIsSound), kubejoin.CodeCSRNotAutoApproved,
			"CertificateSigningRequest "+quote.Text(h.stuck.Name),
			"it is Pending, though the token qualifies for approval. The controller manager is down, runs without "+
				"csrapproving, or lacks its own permissions",
			e.orFixFirst(v, kubejoin.CodeCSRNotAutoApproved, askAdmin))
	}
	return inPlace
}

// checkRegistration judges a real certificate if there is one, and else the admin's dry run.
func checkRegistration(e *evidence, v *verdict) {
	r, what := e.rehearsal.registration, "a dry run with a real node certificate"
	if !r.made {
		r, what = e.asNode, "a dry run as the node"
		r.review = e.reviews.node
	}
	switch {
	case !r.made:
		v.Skip(stepRegistration, "no certificate was asked for; add --rehearse to prove the rest of the join")
	case e.rehearsal.issued() && isRejection(r.err):
		v.Error(kubejoin.CodeNodeCertificateRejected, apiServerName, "it rejects a node certificate that the cluster has "+
			"just issued, so kubeadm says that the node has joined, and no Node appears",
			"Make the API server's --client-ca-file hold the CA of the controller manager's --cluster-signing-cert-file.")
	case judgeRegistration(v, r, what):
		v.Saw(stepRegistration, "%s could create the Node %s", what, quote.Text(r.name))
	}
}

// judgeRegistration reports whether the node may register.
func judgeRegistration(v *verdict, r registration, what string) bool {
	const fix = "Add Node to the API server's --authorization-mode, as in --authorization-mode=Node,RBAC, in " +
		manifests + "kube-apiserver.yaml on each control-plane node, and in kubeadm-config."
	for _, f := range r.review.value {
		v.Error(f.Code, f.Subject, f.Message, fix)
	}
	if denied(r.review) {
		return false
	}
	if refusal.ByAuthorizer(r.err) { // the admin may not impersonate
		v.unread(stepRegistration+"/dry-run", "the outcome of "+what, r.err)
		return false
	}
	return judgeAdmission(v, stepRegistration, r.dryRun, "Node "+quote.Text(r.name), what) &&
		v.reviewed(stepRegistration, r.review)
}
