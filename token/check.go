package token

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Check says why the signer or the API server would ignore a Secret at the
// given time. The lack of a needed usage is an error. With none named, the lack
// of either is a warning, since a join may use one token for each.
func Check(secret *corev1.Secret, now time.Time, needed ...Usage) kubejoin.Report {
	var list findings.List
	if secret == nil {
		list.Found(cause.TokenNotFound, "Secret", "there is no Secret")
		return list.Report()
	}
	subject := "Secret kube-system/" + quote.Text(secret.Name)
	spec, flaws := read(secret)
	for _, f := range flaws {
		list.Found(cause.TokenMalformed, subject, f.what+", so "+f.effect)
	}
	if secret.DeletionTimestamp != nil {
		list.Found(cause.TokenMalformed, subject, "it is being deleted, so the API server rejects it")
	}
	if !spec.Expires.IsZero() && !spec.Expires.After(now) {
		list.Found(cause.TokenExpired, subject, fmt.Sprintf("the token expired at %s, %s ago",
			spec.Expires.UTC().Format(time.RFC3339), now.Sub(spec.Expires).Round(time.Second)))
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
		patch := fmt.Sprintf(`{"stringData":{%q:"true"}}`, key)
		list.Found(
			cause.UsageToBeAdded.As(severity).With(cause.Secret, quote.Text(secret.Name)).With(cause.Value, patch),
			subject,
			key+` is not exactly "true"`+effects[usage],
		)
	}
	list.Conclude("token", "the form, the expiry and the usages of %s", subject)
	return list.Report()
}
