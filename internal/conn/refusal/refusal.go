// Package refusal tells which part of an API server refused a request. The status
// does not say, so it goes by the server's own words.
package refusal

import (
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var (
	admitter   = regexp.MustCompile(`webhook "[^"]*"|(Validating|Mutating)AdmissionPolicy '[^']*'`)
	authorizer = regexp.MustCompile(`User "[^"]*" cannot \w+ (resource|path)`)
)

// Admitter returns the webhook or policy that an error names, safe to show, or "".
func Admitter(err error) string {
	if err == nil {
		return ""
	}
	return quote.Text(admitter.FindString(err.Error()))
}

// ByAuthorizer reports whether the client lacks a permission.
func ByAuthorizer(err error) bool {
	return apierrors.IsForbidden(err) && Admitter(err) == "" && authorizer.MatchString(err.Error())
}

// ByAdmission reports whether the client may write, and admission or validation refused the object.
func ByAdmission(err error) bool {
	return Admitter(err) != "" || apierrors.IsInvalid(err) || apierrors.IsForbidden(err) && !ByAuthorizer(err)
}

// Anonymous reports whether the server took the client for anonymous.
func Anonymous(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `"system:anonymous"`)
}
