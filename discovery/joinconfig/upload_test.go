package joinconfig_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"log"
	"slices"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/token"
)

func folder(names ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for _, name := range append(names, "ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.pub",
		"sa.key") {
		files[name] = &fstest.MapFile{Data: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte(name)})}
	}
	return files
}

var stacked = []string{"etcd/ca.crt", "etcd/ca.key"}

// downloaded returns what a join with the key gets of the upload's entries that are not empty.
func downloaded(t *testing.T, secrets token.SecretClient, key joinconfig.CertificateKey) (full, empty []string) {
	t.Helper()
	upload, err := secrets.Get(t.Context(), "kubeadm-certs", metav1.GetOptions{})
	require.NoError(t, err)
	cipher, err := certkey.New(key.Reveal())
	require.NoError(t, err)
	for entry, sealed := range upload.Data {
		if len(sealed) == 0 {
			empty = append(empty, entry)
		} else if assert.True(t, cipher.Opens(sealed), entry) {
			full = append(full, entry)
		}
	}
	return full, empty
}

// onlyToken returns the one token Secret that there must be.
func onlyToken(t *testing.T, secrets token.SecretClient) token.Spec {
	t.Helper()
	tokens, err := token.NewStore(secrets).List(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, tokens, 1)
	upload, err := secrets.Get(t.Context(), "kubeadm-certs", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, tokens[0].Name, upload.OwnerReferences[0].Name)
	return tokens[0].Spec
}

func newKey(t *testing.T) joinconfig.CertificateKey {
	key, err := joinconfig.GenerateCertificateKey()
	require.NoError(t, err)
	return key
}

func TestUploadCertificates(t *testing.T) {
	always := []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.pub", "sa.key"}
	client := []string{"external-etcd.crt", "external-etcd.key"}
	for name, row := range map[string]struct{ files, full, empty []string }{
		"stacked etcd": {stacked, []string{"etcd-ca.crt", "etcd-ca.key"}, nil},
		"external etcd, or an external CA of stacked etcd": {
			[]string{"etcd/ca.crt", "apiserver-etcd-client.crt", "apiserver-etcd-client.key"},
			append(client, "etcd-ca.crt", "external-etcd-ca.crt"), []string{"etcd-ca.key"},
		},
		"external etcd without TLS": {nil, nil, append(client, "external-etcd-ca.crt")},
	} {
		t.Run(name, func(t *testing.T) {
			secrets := fake.NewClientset().CoreV1().Secrets("kube-system")
			for range 2 {
				key := newKey(t)
				require.NoError(t, joinconfig.UploadCertificates(t.Context(), secrets, folder(row.files...), key, 0))
				full, empty := downloaded(t, secrets, key)
				assert.ElementsMatch(t, slices.Concat(always, row.full), full)
				assert.ElementsMatch(t, row.empty, empty)
				assert.Empty(t, onlyToken(t, secrets).Usages)
			}
		})
	}
}

func TestAnUploadDropsNoFileOfALiveOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secrets, key := fake.NewClientset().CoreV1().Secrets("kube-system"), newKey(t)
		require.NoError(t, joinconfig.UploadCertificates(t.Context(), secrets, folder(stacked...), key, 0))
		assert.Equal(t, time.Now().Add(2*time.Hour).UTC(), onlyToken(t, secrets).Expires)

		const says = "pki lacks etcd/ca.crt, etcd/ca.key"
		require.ErrorContains(t, joinconfig.UploadCertificates(t.Context(), secrets, folder(), newKey(t), 0), says)
		_, err := joinconfig.EnsureCertificates(t.Context(), secrets, folder(), 0)
		require.ErrorContains(t, err, says)
		full, _ := downloaded(t, secrets, key)
		assert.Contains(t, full, "etcd-ca.key")
		onlyToken(t, secrets)

		time.Sleep(2 * time.Hour)
		require.NoError(t, joinconfig.UploadCertificates(t.Context(), secrets, folder(), key, 0))
	})
}

func TestConcurrentUploadsLeaveOneKeyAndOneToken(t *testing.T) {
	chosen := newKey(t)
	for name, upload := range map[string]func(token.SecretClient) (joinconfig.CertificateKey, error){
		"EnsureCertificates": func(secrets token.SecretClient) (joinconfig.CertificateKey, error) {
			return joinconfig.EnsureCertificates(t.Context(), secrets, folder(stacked...), time.Hour)
		},
		"UploadCertificates": func(secrets token.SecretClient) (joinconfig.CertificateKey, error) {
			return chosen, joinconfig.UploadCertificates(t.Context(), secrets, folder(stacked...), chosen, time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			secrets := fake.NewClientset().CoreV1().Secrets("kube-system")
			keys := make([]joinconfig.CertificateKey, 20)
			var calls sync.WaitGroup
			for i := range keys {
				calls.Go(func() {
					var err error
					keys[i], err = upload(secrets)
					assert.NoError(t, err)
				})
			}
			calls.Wait()
			for _, key := range keys {
				downloaded(t, secrets, key)
			}
			onlyToken(t, secrets)
		})
	}
}

func TestTheLifeOfAnEnsuredUpload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clientset, pki := fake.NewClientset(), folder(stacked...)
		secrets := clientset.CoreV1().Secrets("kube-system")
		ensure := func() string {
			key, err := joinconfig.EnsureCertificates(t.Context(), secrets, pki, time.Hour)
			require.NoError(t, err)
			downloaded(t, secrets, key)
			return key.Reveal()
		}
		left := func() time.Duration { return time.Until(onlyToken(t, secrets).Expires) }
		chosen := newKey(t)
		require.NoError(t, joinconfig.UploadCertificates(t.Context(), secrets, pki, chosen, 0))
		first := ensure()
		assert.NotEqual(t, chosen.Reveal(), first, "an upload with a chosen key is replaced")

		time.Sleep(20 * time.Minute)
		assert.Equal(t, first, ensure())
		assert.Equal(t, 40*time.Minute, left(), "more than half is left, so nothing is written")
		time.Sleep(20 * time.Minute)
		assert.Equal(t, first, ensure())
		assert.Equal(t, time.Hour, left())

		time.Sleep(time.Hour)
		second := ensure()
		assert.NotEqual(t, first, second, "the key of an expired upload opens no later one")
		pki["ca.crt"] = pki["ca.key"]
		assert.NotEqual(t, second, ensure(), "other certificates get another key")
		assert.Equal(t, time.Hour, left())
	})
}

// The key is also what this prints:
//
//	openssl kdf -keylen 32 -kdfopt digest:SHA256 -kdfopt key:sa.key -kdfopt info:'kubejoin certificate key' \
//		-kdfopt hexsalt:000102030405060708090a0b0c0d0e0f HKDF
func TestAStoredSaltGivesTheSameKeyInEveryRelease(t *testing.T) {
	const digits = "270e700daede73db107b141f1dce0ee5fdeb2ad913b68b5332f313462ea56018"
	secrets := fake.NewClientset().CoreV1().Secrets("kube-system")
	key, err := joinconfig.ParseCertificateKey(digits)
	require.NoError(t, err)
	require.NoError(t, joinconfig.UploadCertificates(t.Context(), secrets, folder(stacked...), key, 0))
	upload, err := secrets.Get(t.Context(), "kubeadm-certs", metav1.GetOptions{})
	require.NoError(t, err)
	upload.Annotations = map[string]string{"kubejoin.github.io/certificate-key-salt": "000102030405060708090a0b0c0d0e0f"}
	_, err = secrets.Update(t.Context(), upload, metav1.UpdateOptions{})
	require.NoError(t, err)

	key, err = joinconfig.EnsureCertificates(t.Context(), secrets, folder(stacked...), 0)
	require.NoError(t, err)
	assert.Equal(t, digits, key.Reveal())
}

func ExampleEnsureCertificates() {
	secrets := fake.NewClientset().CoreV1().Secrets("kube-system")
	pki := folder("etcd/ca.crt", "etcd/ca.key") // on a control-plane node: os.DirFS("/etc/kubernetes/pki")

	first, _ := joinconfig.EnsureCertificates(context.Background(), secrets, pki, time.Hour)
	second, _ := joinconfig.EnsureCertificates(context.Background(), secrets, pki, time.Hour)
	fmt.Println(first, first.Reveal() == second.Reveal())
	// Output: **************** true
}

func TestAnUploadDeletesNoOtherOwner(t *testing.T) {
	meta := func(name string, owners ...metav1.OwnerReference) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "kube-system", Name: name, OwnerReferences: owners}
	}
	secrets := fake.NewClientset(&corev1.Secret{ObjectMeta: meta("kubeadm-certs", metav1.OwnerReference{Name: "theirs"})},
		&corev1.Secret{ObjectMeta: meta("theirs"), Data: map[string][]byte{"description": []byte("for workers")}},
	).CoreV1().Secrets("kube-system")
	key, err := joinconfig.GenerateCertificateKey()
	require.NoError(t, err)
	require.NoError(t, joinconfig.UploadCertificates(t.Context(), secrets, folder(), key, 0))
	_, err = secrets.Get(t.Context(), "theirs", metav1.GetOptions{})
	assert.NoError(t, err)
}

func ExampleUploadCertificates() {
	secrets, pki := fake.NewClientset().CoreV1().Secrets("kube-system"), folder("etcd/ca.crt", "etcd/ca.key")

	key, _ := joinconfig.GenerateCertificateKey() // for Params.CertificateKey
	fmt.Println(joinconfig.UploadCertificates(context.Background(), secrets, pki, key, time.Hour))
	// Output: <nil>
}

func ExampleVersionFor() {
	for _, printed := range []string{"v1.30.9\n", "v1.31.0-rc.1", "command not found"} {
		fmt.Println(joinconfig.VersionFor(printed))
	}
	// Output:
	// kubeadm.k8s.io/v1beta3 <nil>
	// kubeadm.k8s.io/v1beta4 <nil>
	//  "command not found" is no version of kubeadm, such as v1.34.3
}

func ExampleForPublished() {
	cluster, err := discoverytest.Start()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	_ = discovery.Publish(context.Background(), cluster.Clientset().CoreV1().ConfigMaps("kube-public"),
		"https://lb.example.com:6443", cluster.CAData())

	params, err := joinconfig.ForPublished(context.Background(), cluster.AdminConfig(), cluster.Token())
	fmt.Println(err, params.Endpoint, params.Pins[0] == cluster.Pin())
	// Output: <nil> lb.example.com:6443 true
}

func TestRenderingRefusesWhatKubeadmOrTheKubeletWould(t *testing.T) {
	for says, change := range map[string]func(*joinconfig.Params){
		"imagePullPolicy": func(p *joinconfig.Params) { p.ImagePullPolicy = "Sometimes" },
		"phase to skip":   func(p *joinconfig.Params) { p.SkipPhases = []string{"warm-up"} },
		"--node-ip": func(p *joinconfig.Params) {
			p.KubeletArgs = []joinconfig.Arg{{Name: "--node-ip",
				Value: "192.0.2.1"}}
		},
		"NoSchedul":  func(p *joinconfig.Params) { p.Taints = []corev1.Taint{{Key: "a", Effect: "NoSchedul"}} },
		"caCertPath": func(p *joinconfig.Params) { p.CACertPath = "ca.pem" },
	} {
		params := discoverytest.New(t).Params()
		change(&params)
		require.ErrorContains(t, params.Check().Err(), says)
		_, err := params.JoinConfiguration(joinconfig.V1beta4)
		require.ErrorContains(t, err, says)
	}
}

func TestWhatIsNotUploaded(t *testing.T) {
	key, err := joinconfig.GenerateCertificateKey()
	require.NoError(t, err)
	clientset, damaged := fake.NewClientset(), folder()
	secrets := clientset.CoreV1().Secrets("kube-system")
	damaged["sa.key"].Data = nil
	for says, err := range map[string]error{
		"secrets is nil":  joinconfig.UploadCertificates(t.Context(), nil, folder(), key, 0),
		"pki is nil":      joinconfig.UploadCertificates(t.Context(), secrets, nil, key, 0),
		"key is the zero": joinconfig.UploadCertificates(t.Context(), secrets, folder(), joinconfig.CertificateKey{}, 0),
		"ttl is negative": joinconfig.UploadCertificates(t.Context(), secrets, folder(), key, -1),
		"pki: ca.crt":     joinconfig.UploadCertificates(t.Context(), secrets, fstest.MapFS{}, key, 0),
		"etcd/ca.crt":     joinconfig.UploadCertificates(t.Context(), secrets, folder("etcd/ca.key"), key, 0),
	} {
		assert.ErrorContains(t, err, says)
	}
	assert.ErrorContains(t, joinconfig.UploadCertificates(t.Context(), secrets, damaged, key, 0), "sa.key holds no PEM")
	assert.Empty(t, clientset.Actions())
}

func TestAnUploadThatMeetsAnotherIsRepeated(t *testing.T) {
	key, err := joinconfig.GenerateCertificateKey()
	require.NoError(t, err)
	resource := corev1.Resource("secrets")
	for refusal, isRace := range map[error]bool{
		apierrors.NewConflict(resource, "", nil): true, apierrors.NewAlreadyExists(resource, ""): true,
		apierrors.NewNotFound(resource, ""): true, apierrors.NewForbidden(resource, "", nil): false,
	} {
		clientset, tries := fake.NewClientset(), 0
		secrets := clientset.CoreV1().Secrets("kube-system")
		clientset.PrependReactor("update", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			tries++
			return tries == 1, nil, refusal
		})
		require.NoError(t, joinconfig.UploadCertificates(t.Context(), secrets, folder(), key, 0))
		assert.Equal(t, isRace, joinconfig.UploadCertificates(t.Context(), secrets, folder(), newKey(t), 0) == nil, refusal)
		onlyToken(t, secrets)
	}
}
