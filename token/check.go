package token

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Check says why the signer or the API server would ignore a Secret at the
// given time. The lack of a needed usage is an error. With none named, the lack
// of either is a warning, since a join may use one token for each.
func Check(secret *corev1.Secret, now time.Time, needed ...Usage) kubejoin.Report {
	const replace = "Give the node a new token:\nkubeadm token create --print-join-command"
	var list findings.List
	if secret == nil {
		list.Error(kubejoin.CodeTokenNotFound, "Secret", "there is no Secret", replace)
		return list.Report()
	}
	subject := "Secret kube-system/" + quote.Text(secret.Name)
	spec, flaws := read(secret)
	for _, f := range flaws {
		list.Error(kubejoin.CodeTokenMalformed, subject, f.what+", so "+f.effect, replace)
	}
	if secret.DeletionTimestamp != nil {
		list.Error(kubejoin.CodeTokenMalformed, subject, "it is being deleted, so the API server rejects it", replace)
	}
	if !spec.Expires.IsZero() && !spec.Expires.After(now) {
		list.Error(kubejoin.CodeTokenExpired, subject, fmt.Sprintf("the token expired at %s, %s ago",
			spec.Expires.UTC().Format(time.RFC3339), now.Sub(spec.Expires).Round(time.Second)), replace)
	}

	severity := kubejoin.Error
	if len(needed) == 0 {
		severity, needed = kubejoin.Warning, []Usage{Signing, Authentication}
	}
	effects := map[Usage]string{
		Signing:        ", so the signer does not sign cluster-info for this token",
		Authentication: ", so the API server rejects this token",
	}
	for _, usage := range needed {
		if spec.Has(usage) {
			continue
		}
		key := api.BootstrapTokenUsagePrefix + quote.Text(string(usage))
		list.Add(severity, kubejoin.CodeTokenUsageMissing, subject, key+` is not exactly "true"`+effects[usage],
			"If this token is meant for joining nodes, add the usage:\nkubectl -n kube-system patch secret "+
				quote.Shell(quote.Text(secret.Name))+" -p "+quote.Shell(fmt.Sprintf(`{"stringData":{%q:"true"}}`, key)))
	}
	return list.Report()
}
