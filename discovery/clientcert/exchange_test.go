package clientcert_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/discovery/clientcert"
)

// A script answers each request with its next line, a status and a body, and then hangs.
type script struct {
	lines []string
	// got has a letter for each request: create, list or get.
	got, created string
}

func (s *script) RoundTrip(req *http.Request) (*http.Response, error) {
	if body, _ := io.ReadAll(req.Body); req.Method == http.MethodPost {
		s.got, s.created = s.got+"c", string(body)
	} else {
		s.got += map[bool]string{true: "l", false: "g"}[req.URL.RawQuery != ""]
	}
	if len(s.got) > len(s.lines) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	code, body, _ := strings.Cut(s.lines[len(s.got)-1], " ")
	status, _ := strconv.Atoi(code)
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestTheCourseOfAnExchange(t *testing.T) {
	const (
		failed    = `{"status": {"conditions": [{"type": "Failed", "reason": "Expired"}]}}`
		forbidden = `403 {"message": "User \"a\" cannot list resource"}`
	)
	for name, c := range map[string]struct {
		lines     []string
		timeout   time.Duration
		got, says string
		want      clientcert.Reason
	}{
		"a new token": {[]string{"401", "401", "401", "201 " + failed}, time.Minute, "cccc", "Expired",
			clientcert.NotIssued},
		"a wrong one": {[]string{"401", "401", "401", "401"}, time.Minute, "cccc", "", clientcert.Unauthorized},
		"a lost answer": {[]string{"502", `409 {"reason": "AlreadyExists"}`, `200 {"items": [` + failed + "]}"},
			time.Minute, "ccl", "", clientcert.NotIssued},
		"no list is allowed": {[]string{"201 {}", forbidden, "200 {}", "200 " + failed}, time.Minute, "clgg", "",
			clientcert.NotIssued},
		"it is deleted":     {[]string{"201 {}", "200 {}"}, time.Minute, "cl", "was deleted", clientcert.Denied},
		"no such API":       {[]string{"404"}, time.Second, "cc", "gave up", clientcert.Unreachable},
		"our time ends":     {[]string{"201 {}"}, time.Second, "cl", "gave up", clientcert.Pending},
		"the server's does": {[]string{"201 {}"}, 5 * time.Second, "cl", "", clientcert.Unreachable},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, request := &script{lines: c.lines}, clientcert.ForNode("a")
			request.Timeout, request.Lifetime, request.NamePrefix = c.timeout, time.Hour, "own-"
			request.Usages = []certificatesv1.KeyUsage{certificatesv1.UsageAny}
			_, err := clientcert.Obtain(t.Context(), &rest.Config{Host: "https://127.0.0.1:1", Transport: s}, request)
			var failure *clientcert.Error
			require.ErrorAs(t, err, &failure, name)
			assert.Equal(t, c.want, failure.Reason, name)
			assert.Equal(t, c.got, s.got, name)
			assert.Contains(t, err.Error(), c.says, name)
			assert.Regexp(t, `"name":"own-.*"expirationSeconds":3600,"usages":\["any"\]`, s.created)
		})
	}
}
