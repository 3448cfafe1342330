package discoverytest

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/kube/controllers"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
	"github.com/kubejoin/kubejoin/rbac"
)

// stamp fills in what the API server does in a new certificate request.
func (c *components) stamp(request *certificatesv1.CertificateSigningRequest, who rbac.Identity) {
	request.Name = cmp.Or(request.Name, request.GenerateName+strings.ToLower(rand.Text()[:5]))
	request.CreationTimestamp = metav1.NewTime(c.stage.Now())
	request.Spec.Username, request.Spec.Groups, request.Status = who.User, who.Groups,
		certificatesv1.CertificateSigningRequestStatus{}
}

// issue makes one pass of the approver and the signer. It runs before each read of
// a request. It approves a node's first certificate where RBAC allows that, and
// signs any client certificate that is approved.
func (c *components) issue() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	requests := all[*certificatesv1.CertificateSigningRequest](c.tracker, "")
	if len(requests) == 0 {
		return nil
	}
	alive, _, args := c.manager()
	list, _ := args.Get("controllers")
	runs := func(controller controllers.Controller) bool { return alive && controller.In(cmp.Or(list, "*")) }
	key, keyGiven := args.Get("cluster-signing-key-file")
	for _, r := range requests {
		parsed := csr.Parse(r)
		if parsed == nil || len(r.Status.Certificate) > 0 || csr.Condition(r, certificatesv1.CertificateDenied) != nil {
			continue
		}
		if len(r.Status.Conditions) == 0 && runs(controllers.CSRApprover) && c.qualifies(r, parsed) {
			r.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
				{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue,
					LastUpdateTime: metav1.NewTime(c.stage.Now())},
			}
		}
		var err error
		if csr.Condition(r, certificatesv1.CertificateApproved) != nil && runs(controllers.CSRSigner) &&
			(key != "" || !keyGiven) {
			lifetime := time.Duration(ptr.Deref(r.Spec.ExpirationSeconds, int32(pki.Year/time.Second))) * time.Second
			r.Status.Certificate, err = c.signingCA.Sign(parsed, c.stage.Now(), lifetime)
		}
		if err := cmp.Or(err, c.tracker.Update(resourceOf(r), r, "")); err != nil {
			return err
		}
	}
	return nil
}

func (c *components) qualifies(r *certificatesv1.CertificateSigningRequest, parsed *x509.CertificateRequest) bool {
	ofNode := strings.HasPrefix(parsed.Subject.CommonName, "system:node:") &&
		slices.Equal(parsed.Subject.Organization, []string{"system:nodes"})
	nodeClient := rbac.Action{Verb: "create", APIGroup: certificatesv1.GroupName,
		Resource: "certificatesigningrequests", Subresource: "nodeclient"}
	return ofNode && r.Spec.SignerName == builtinrbac.KubeletSigner &&
		c.allows(rbac.Identity{User: r.Spec.Username, Groups: r.Spec.Groups}, nodeClient).Allowed
}

func (c *components) SignWith(ca *pki.Authority) error {
	c.with(func() { c.signingCA = ca })
	return nil
}

func (c *components) AgeRequests() error {
	for _, r := range all[*certificatesv1.CertificateSigningRequest](c.tracker, "") {
		r.CreationTimestamp.Time = r.CreationTimestamp.Add(-time.Minute)
		if err := c.tracker.Update(resourceOf(r), r, ""); err != nil {
			return err
		}
	}
	return nil
}
