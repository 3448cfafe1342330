// Package clusterinfo fetches and reads the cluster-info ConfigMap.
package clusterinfo

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Path is where an API server serves cluster-info.
const Path = "/api/v1/namespaces/kube-public/configmaps/cluster-info"

// Answer is what one request showed. Exactly one of ConfigMap and Failure is set.
type Answer struct {
	ConfigMap *corev1.ConfigMap
	Failure   *transport.Failure
	// Status is zero when no whole HTTP response came.
	Status int
	// Chain is what the server presented, verified or not.
	Chain []*x509.Certificate
	// Date is the server's time.
	Date time.Time
}

// Fetch makes one request.
func Fetch(ctx context.Context, rt http.RoundTripper, server *url.URL, timeout time.Duration,
	clocks trust.Clocks) Answer {
	return Peek(ctx, rt, server, timeout, clocks, func(string) bool { return false })
}

var uidField = regexp.MustCompile(`"uid": ?"([^"]*)"`)

// Peek is [Fetch], but a large cluster-info whose UID is known gets only that, and no data.
func Peek(ctx context.Context, rt http.RoundTripper, server *url.URL, timeout time.Duration,
	clocks trust.Clocks, isKnown func(uid string) bool) Answer {
	var known []byte
	resp, body, err := transport.Send(ctx, rt, transport.Request{URL: server.JoinPath(Path).String(), Timeout: timeout,
		Enough: func(start []byte) bool {
			if m := uidField.FindSubmatch(start); m != nil && isKnown(string(m[1])) {
				known = []byte(`{"kind": "ConfigMap", "metadata": {` + string(m[0]) + `}}`)
			}
			return known != nil
		}})
	if err != nil {
		return Answer{Failure: transport.Explain(err, server.Host, clocks)}
	} else if known != nil {
		body = known
	}
	answer := Answer{Status: resp.StatusCode}
	answer.Date, _ = http.ParseTime(resp.Header.Get("Date"))
	if resp.TLS != nil {
		answer.Chain = resp.TLS.PeerCertificates
	}
	if resp.StatusCode != http.StatusOK {
		answer.Failure = refusal(resp, body, quote.Text(server.Host))
		answer.Failure.RetryAfter = transport.RetryAfter(resp)
		return answer
	}
	// Only what is used is decoded: the lists of fields in managedFields can outweigh the data.
	var object struct {
		Kind     string
		Metadata struct {
			UID           string
			ManagedFields []struct {
				Manager string
				Time    *metav1.Time
			}
		}
		Data map[string]string
	}
	if err := json.Unmarshal(body, &object); err != nil || object.Kind != "ConfigMap" &&
		(object.Kind != "" || object.Data == nil) {
		answer.Failure = transport.Fail(kubejoin.CodeEndpointNotAPIServer, nil,
			"%s answered with something that is not a ConfigMap in JSON: %s", quote.Text(server.Host), quote.Value(string(body)))
		return answer
	}
	answer.ConfigMap = &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{UID: types.UID(object.Metadata.UID)}, Data: object.Data,
	}
	for _, write := range object.Metadata.ManagedFields {
		answer.ConfigMap.ManagedFields = append(answer.ConfigMap.ManagedFields,
			metav1.ManagedFieldsEntry{Manager: write.Manager, Time: write.Time})
	}
	return answer
}

func refusal(resp *http.Response, body []byte, host string) *transport.Failure {
	var status metav1.Status
	fromAPIServer := json.Unmarshal(body, &status) == nil && status.Kind == "Status"
	if !fromAPIServer {
		status = metav1.Status{Message: string(body)}
	}
	said := strconv.Itoa(resp.StatusCode) + " " + quote.Value(status.Message)
	cause := &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: int32(resp.StatusCode), Reason: status.Reason,
		Message: quote.Text(status.Message),
	}}
	switch code := resp.StatusCode; {
	case code == http.StatusTooManyRequests || code >= 500:
		return transport.Fail(kubejoin.CodeAPIServerError, cause, "%s is failing or overloaded: %s", host, said)
	case code >= 300 && code < 400:
		return transport.Fail(kubejoin.CodeEndpointNotAPIServer, cause,
			"%s redirects to %s, and redirects are not followed", host, quote.Value(resp.Header.Get("Location")))
	case !fromAPIServer:
	case code == http.StatusUnauthorized:
		return transport.Fail(kubejoin.CodeAnonymousAuthDisabled, cause,
			"%s refuses a request for cluster-info that has no credentials: %s", host, said)
	case code == http.StatusForbidden:
		return transport.Fail(kubejoin.CodeClusterInfoForbidden, cause,
			"%s does not let system:anonymous get kube-public/cluster-info: %s", host, said)
	case code == http.StatusNotFound:
		return transport.Fail(kubejoin.CodeClusterInfoMissing, cause, "%s has no ConfigMap kube-public/cluster-info", host)
	}
	return transport.Fail(kubejoin.CodeEndpointNotAPIServer, cause, "%s does not answer as an API server would: %s",
		host, said)
}
