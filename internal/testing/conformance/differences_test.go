//go:build conformance

package conformance

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/jws"
)

// This holds the table in docs/trust.md to real kubeadm. Its first row is in TestCases.
func TestDifferencesFromKubeadm(t *testing.T) {
	s := stage(t)
	// serve answers on another port, with the API server's certificate.
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewUnstartedServer(handler)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{
			must(tls.LoadX509KeyPair(cp.Path("pki/apiserver.crt"), cp.Path("pki/apiserver.key")))(t),
		}}
		server.StartTLS()
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	sending := func(status int, body []byte) string {
		return serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = w.Write(body)
		})
	}
	file := func(cluster api.Cluster) []byte {
		cluster.Server = cp.Admin.Host
		return must(clientcmd.Write(kubeconfig.Single(&cluster, &api.AuthInfo{})))(t)
	}
	publishing := func(content []byte, padding int) string {
		object := &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			Data: map[string]string{"kubeconfig": string(content)}}
		must(jws.SignConfigMap(object, s.Join.Token))(t)
		return sending(http.StatusOK, append(must(json.Marshal(object))(t), strings.Repeat(" ", padding)...))
	}
	good := file(api.Cluster{CertificateAuthorityData: cp.CA.PEM()})
	pinned := " --discovery-token-ca-cert-hash " + discovery.PinOf(cp.CA.Certificate).String()
	const goesOn = "Reading configuration from the"

	for name, row := range map[string]struct {
		args, kubeadm string
		ours          k.Code
	}{
		"pin of empty input": {fmt.Sprintf("%s --discovery-token-ca-cert-hash sha256:%x", cp.Address, sha256.Sum256(nil)),
			"are pinned", k.CodeCAPinMalformed},
		"no CA": {publishing(file(api.Cluster{}), 0) + " --discovery-token-unsafe-skip-ca-verification",
			goesOn, k.CodeClusterInfoMalformed},
		"redirect": {serve(http.RedirectHandler(cp.Admin.Host+clusterinfo.Path, http.StatusFound).ServeHTTP) +
			pinned, goesOn, k.CodeEndpointNotAPIServer},
		"large response": {publishing(good, 17<<20) + pinned, goesOn, k.CodeEndpointNotAPIServer},
		"unverified file": {"--discovery-file " + writeFile(t, "f", file(api.Cluster{InsecureSkipTLSVerify: true})),
			goesOn, k.CodeDiscoveryFileInvalid},
		"download names a file": {"--discovery-file https://" + sending(http.StatusOK,
			file(api.Cluster{CertificateAuthority: cp.Path("pki/ca.crt")})),
			goesOn, k.CodeDiscoveryFileInvalid},
		"download is not 200": {
			"--discovery-file https://" + sending(http.StatusNotFound, good), goesOn, k.CodeDiscoveryFileInvalid,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("SSL_CERT_FILE", cp.Path("pki/ca.crt")) // for the downloads
			args := append(strings.Fields(row.args), "--token", s.Join.Token.Reveal())
			out, _ := cp.Command(t.Context(), "kubeadm", append([]string{"join", "phase", "preflight",
				"--ignore-preflight-errors=all", "--node-name=localhost", "--cri-socket", cp.CRISocket()}, args...)...).
				CombinedOutput()
			assert.Contains(t, string(out), row.kubeadm)

			report, _ := command(t, append([]string{"discover", "--timeout=2s"}, args...)...)
			require.NotEmpty(t, report.Findings)
			assert.Equal(t, row.ours, report.Findings[0].Code, report)
			assert.NotContains(t, report.Findings[0].Message, "expected CA")
		})
	}
}
