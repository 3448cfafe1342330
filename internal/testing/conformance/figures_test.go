//go:build conformance

package conformance

import (
	"crypto/tls"
	"crypto/x509"
	"debug/buildinfo"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
)

// These benchmarks give the figures of docs/performance.md. Each measures its
// peer in the same run, and reports medians.

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func median(b *testing.B, unit string, times []time.Duration) float64 {
	slices.Sort(times)
	ms := times[len(times)/2].Seconds() * 1000
	b.ReportMetric(ms, unit)
	b.ReportMetric(0, "ns/op")
	return ms
}

// kubeadmJoin runs discovery with kubeadm's defaults, and returns how long it took.
func kubeadmJoin(b *testing.B, s *fault.Stage, args ...string) (took time.Duration, log string) {
	cmd := cp.Command(b.Context(), "kubeadm",
		append([]string{"join", "phase", "preflight", "--config", joinConfig(b, s.Join, cp.APIVersion())}, args...)...)
	var out []byte
	return timed(func() { out, _ = cmd.CombinedOutput() }), string(out)
}

func timeDiagnosis(b *testing.B, want kubejoin.Code, args ...string) (times []time.Duration) {
	for b.Loop() {
		times = append(times, timed(func() {
			report, _ := command(b, append([]string{"diagnose"}, args...)...)
			require.True(b, want == "" && len(report.Findings) == 0 ||
				len(report.Findings) > 0 && report.Findings[0].Code == want, "%+v", report)
		}))
	}
	return times
}

// It takes five minutes, which is the point.
func BenchmarkTimeToCause(b *testing.B) {
	s := stage(b, "node-mask-flag-conflict")
	ours := median(b, "ms-kubejoin", timeDiagnosis(b, kubejoin.CodeNodeMaskFlagConflict, joinArgs(b, s.Join)...))
	took, log := kubeadmJoin(b, s)
	require.Contains(b, log, "could not find a JWS signature")
	b.ReportMetric(median(b, "ms-kubeadm", []time.Duration{took})/ours, "times-sooner")
}

func BenchmarkDiagnose(b *testing.B) {
	names := []string{"healthy", "node-mask-flag-conflict", "signer-disabled", "signer-forbidden",
		"signer-not-retrying", "webhook-down", "token-unknown",
		"token-secret-wrong", "pin-mismatch", "cluster-info-forbidden", "certificate-key-mismatch", "endpoint-refuses",
		"endpoint-silent"}
	for _, row := range cases.Rows() {
		if !slices.Contains(names, row.Name()) {
			continue
		}
		s := stage(b)
		if row.Fault != "" {
			require.NoError(b, s.Break(row.Fault))
		}
		for i, want := range []cases.Want{row.Node, row.Admin} {
			b.Run(row.Name()+[]string{"/node", "/admin"}[i], func(b *testing.B) {
				times := timeDiagnosis(b, want.Code, append(joinArgs(b, s.Join), asAdmin()[:2*i]...)...)
				median(b, "ms-median", times)
				b.ReportMetric(slices.Max(times).Seconds()*1000, "ms-slowest")
			})
		}
	}
}

// The signature is written one second after each program starts.
func BenchmarkLateSignature(b *testing.B) {
	s := stage(b)
	cp.KillManager()
	late := func(discover func() time.Duration) time.Duration {
		require.NoError(b, s.Arrange((*fault.Stage).Unsign))
		signed := make(chan error)
		time.AfterFunc(time.Second, func() {
			signed <- discovery.Publish(b.Context(), cp.Client.CoreV1().ConfigMaps(metav1.NamespacePublic), cp.Admin.Host,
				cp.CA.PEM(), s.Join.Token)
		})
		defer func() { require.NoError(b, <-signed) }()
		return discover()
	}
	var ours, theirs []time.Duration
	for b.Loop() {
		ours = append(ours, late(func() time.Duration {
			return timed(func() {
				must(cp.Run(cp.Path("kubejoin"), append([]string{"discover"}, joinArgs(b, s.Join)...)...))(b)
			})
		}))
		theirs = append(theirs, late(func() time.Duration {
			took, log := kubeadmJoin(b, s)
			require.True(b, strings.Contains(log, "Reading configuration from the"), log)
			return took
		}))
	}
	b.ReportMetric(median(b, "ms-kubeadm", theirs)/median(b, "ms-kubejoin", ours), "times-sooner")
}

func BenchmarkHealthyDiscovery(b *testing.B) {
	const rounds = 100
	s := stage(b)
	roots := x509.NewCertPool()
	roots.AddCert(cp.CA.Certificate)
	get := func(settings *tls.Config) {
		transport := &http.Transport{TLSClientConfig: settings}
		defer transport.CloseIdleConnections()
		resp := must(transport.RoundTrip(must(http.NewRequestWithContext(b.Context(), http.MethodGet,
			cp.Admin.Host+clusterinfo.Path, nil))(b)))(b)
		defer resp.Body.Close()
		must(io.ReadAll(resp.Body))(b)
		require.Equal(b, http.StatusOK, resp.StatusCode)
	}
	var ours, bare []time.Duration
	for b.Loop() {
		for range rounds {
			ours = append(ours, timed(func() { must(discovery.Discover(b.Context(), s.Join.DiscoveryConfig()))(b) }))
			bare = append(bare, timed(func() {
				get(trust.Unverified())
				get(&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12})
			}))
		}
	}
	b.ReportMetric(median(b, "ms-kubejoin", ours)/median(b, "ms-bare", bare), "times-as-long")
}

// The peer is the same program, which also makes a clientset.
func BenchmarkProgramSize(b *testing.B) {
	const clientset = `package main
import ("k8s.io/client-go/kubernetes"; "k8s.io/client-go/rest")
func init() { println(kubernetes.NewForConfigOrDie(&rest.Config{}).CoreV1()) }`
	overlay := writeFile(b, "overlay.json",
		[]byte(`{"Replace": {"examples/join/clientset.go": "`+writeFile(b, "clientset.go", []byte(clientset))+`"}}`))
	b.Setenv("CGO_ENABLED", "0")
	size := func(name string, flags ...string) float64 {
		program := filepath.Join(b.TempDir(), name)
		must(goTool(slices.Concat([]string{"build", "-trimpath", "-ldflags=-s -w", "-o", program}, flags,
			[]string{"./examples/join"})...))(b)
		megabytes := float64(must(os.Stat(program))(b).Size()) / 1e6
		b.ReportMetric(megabytes, "MB-"+name)
		b.ReportMetric(float64(len(must(buildinfo.ReadFile(program))(b).Deps)), "modules-"+name)
		return megabytes
	}
	b.ReportMetric(size("kubejoin")/size("clientset", "-overlay", overlay), "size-ratio")
	b.ReportMetric(0, "ns/op")
}
