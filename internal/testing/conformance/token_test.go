//go:build conformance

package conformance

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/token"
)

func TestOurTokenIsListedAndSigned(t *testing.T) {
	stage(t)
	spec := token.NodeSpec(time.Hour)
	spec.Description = "made-by-store"
	spec = must(store().Create(t.Context(), spec))(t)
	assert.Regexp(t, spec.Token.Reveal()+` +\w+ +`+spec.Expires.UTC().Format(time.RFC3339)+
		` +authentication,signing +made-by-store +`+token.NodeGroup,
		must(cp.Run("kubeadm", "token", "list"))(t))

	configMaps := cp.Client.CoreV1().ConfigMaps(metav1.NamespacePublic)
	require.NoError(t, discovery.WaitSigned(t.Context(), configMaps, spec.Token))
	data := must(configMaps.Get(t.Context(), api.ConfigMapClusterInfo, metav1.GetOptions{}))(t).Data
	assert.Equal(t, data[api.JWSSignatureKeyPrefix+spec.Token.ID()],
		must(jws.Sign([]byte(data[api.KubeConfigKey]), spec.Token))(t))
}

func TestKubeadmsTokenReadsBackWhole(t *testing.T) {
	stage(t)
	for _, ttl := range []string{"2h", "0"} {
		made := must(token.Parse(strings.TrimSpace(must(cp.Run("kubeadm", "token", "create", "--ttl", ttl,
			"--description", "a rack", "--groups", "system:bootstrappers:a,system:bootstrappers:b"))(t))))(t)
		spec := must(store().Get(t.Context(), made.ID()))(t)
		assert.True(t, spec.Token.Equal(made))
		assert.Equal(t, ttl == "0", spec.NeverExpires)
		assert.Equal(t, []string{"system:bootstrappers:a", "system:bootstrappers:b"}, spec.Groups)
		stored := must(cp.Client.CoreV1().Secrets(metav1.NamespaceSystem).Get(t.Context(),
			api.BootstrapTokenSecretPrefix+made.ID(), metav1.GetOptions{}))(t)
		assert.Equal(t, stored.Data, must(spec.Secret(time.Now()))(t).Data)
	}
}

func TestConcurrentEnsureLeavesOneSecret(t *testing.T) {
	stage(t)
	specs := make([]token.Spec, 50)
	var wg sync.WaitGroup
	for i := range specs {
		wg.Go(func() {
			var err error
			specs[i], err = store().Ensure(t.Context(), "machine-1", token.NodeSpec(time.Hour))
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	owned := must(store().List(t.Context(), token.OwnedBy("machine-1")))(t)
	require.Len(t, owned, 1)
	assert.Len(t, must(store().List(t.Context(), nil))(t), 2, "the stage's token and this one")
	for _, spec := range specs {
		assert.True(t, spec.Token.Equal(owned[0].Spec.Token))
	}
}

func TestConcurrentExtendKeepsTheLatestExpiry(t *testing.T) {
	id, now := stage(t).Join.Token.ID(), time.Now().Truncate(time.Second)
	tokens := store().WithClock(func() time.Time { return now })
	var wg sync.WaitGroup
	for hours := range time.Duration(30) {
		wg.Go(func() {
			_, _, err := tokens.Refresh(t.Context(), id, (hours+1)*time.Hour, (hours+1)*time.Hour)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	assert.Equal(t, now.Add(30*time.Hour).UTC(), must(tokens.Get(t.Context(), id))(t).Expires.UTC())
}

func TestConcurrentApplyAndRefresh(t *testing.T) {
	stage(t)
	spec := token.NodeSpec(time.Hour)
	spec.ID = "chosen"
	var applied [50]token.Spec
	var extensions atomic.Int32
	var wg sync.WaitGroup
	for i := range applied {
		wg.Go(func() {
			var err error
			applied[i], err = store().Apply(t.Context(), spec)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	for i := range applied {
		assert.True(t, applied[i].Token.Equal(applied[0].Token))
		wg.Go(func() {
			_, extended, err := store().Refresh(t.Context(), spec.ID, 2*time.Hour, 3*time.Hour)
			if assert.NoError(t, err) && extended {
				extensions.Add(1)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, extensions.Load())
}

func TestAuthenticateGivesTheAPIServersVerdict(t *testing.T) {
	stage(t)
	changes := secrettest.Rejected()
	changes["nothing"] = func(*corev1.Secret) {}
	for name, change := range changes {
		spec := token.NodeSpec(time.Hour)
		spec.Token = must(token.Generate())(t)
		secret := must(spec.Secret(time.Now()))(t)
		change(secret)
		must(cp.Client.CoreV1().Secrets(metav1.NamespaceSystem).Create(t.Context(), secret, metav1.CreateOptions{}))(t)
		// Once a later token is signed for, the API server's cache has this one.
		later := must(store().Create(t.Context(), token.NodeSpec(time.Hour)))(t)
		require.NoError(t, discovery.WaitSigned(t.Context(), cp.Client.CoreV1().ConfigMaps(metav1.NamespacePublic),
			later.Token))
		review := must(cp.Client.AuthenticationV1().TokenReviews().Create(t.Context(),
			&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: spec.Token.Reveal()}},
			metav1.CreateOptions{}))(t)
		_, err := store().Authenticate(t.Context(), spec.Token)
		assert.Equal(t, name == "nothing", review.Status.Authenticated, name)
		assert.Equal(t, review.Status.Authenticated, err == nil, "%s: %v", name, err)
	}
}
