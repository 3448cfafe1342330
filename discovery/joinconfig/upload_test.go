package joinconfig_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"testing/fstest"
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
		files[name] = &fstest.MapFile{Data: []byte("-----BEGIN " + name)}
	}
	return files
}

func TestUploadCertificates(t *testing.T) {
	secrets := fake.NewClientset().CoreV1().Secrets("kube-system")
	for entry, files := range map[string][]string{
		"etcd-ca.key": {"etcd/ca.key", "etcd/ca.crt"}, "external-etcd.key": {"apiserver-etcd-client.key", "etcd/ca.crt"},
	} {
		key, err := joinconfig.GenerateCertificateKey()
		require.NoError(t, err)
		require.NoError(t, joinconfig.UploadCertificates(t.Context(), secrets, folder(files...), key, 0))
		upload, err := secrets.Get(t.Context(), "kubeadm-certs", metav1.GetOptions{})
		require.NoError(t, err)
		cipher, _ := certkey.New(key.Reveal())
		assert.Equal(t, "-----BEGIN "+files[0], string(cipher.Open(upload.Data[entry])))

		owners, err := token.NewStore(secrets).List(t.Context(), nil)
		require.NoError(t, err)
		require.Len(t, owners, 1, "the token of the earlier upload is gone")
		assert.Equal(t, "bootstrap-token-"+owners[0].Spec.Token.ID(), upload.OwnerReferences[0].Name)
		assert.Empty(t, owners[0].Spec.Usages)
		assert.WithinDuration(t, time.Now().Add(2*time.Hour), owners[0].Spec.Expires, time.Minute)
		require.ErrorContains(t, joinconfig.UploadCertificates(t.Context(), secrets, fstest.MapFS{}, key, 0), "ca.crt")
	}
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
	for i, err := range []error{
		joinconfig.UploadCertificates(t.Context(), nil, folder(), key, 0),
		joinconfig.UploadCertificates(t.Context(), secrets, nil, key, 0),
		joinconfig.UploadCertificates(t.Context(), secrets, folder(), joinconfig.CertificateKey{}, 0),
		joinconfig.UploadCertificates(t.Context(), secrets, folder(), key, -1),
	} {
		assert.ErrorContains(t, err, "needs a client", i)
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
		assert.Equal(t, isRace, joinconfig.UploadCertificates(t.Context(), secrets, folder(), key, 0) == nil, refusal)
		owners, err := token.NewStore(secrets).List(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, isRace, len(owners) == 1, "after a failure both tokens stay until they expire: %v", refusal)
	}
}
