package token

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/token/util"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Usage is something that a token may be used for.
type Usage string

// The usages that Kubernetes knows. Others are stored and have no effect.
const (
	// Authentication lets the token authenticate to the API server.
	Authentication Usage = "authentication"
	// Signing has cluster-info signed for the token.
	Signing Usage = "signing"
)

// NodeGroup is the group to which kubeadm grants what a joining node needs.
const NodeGroup = "system:bootstrappers:kubeadm:default-node-token"

// Spec is a token and what the cluster records about it. Exactly one of TTL,
// Expires and NeverExpires must be set: no token lives for ever by omission.
type Spec struct {
	// Token may be zero for [Store.Create], which then generates one.
	Token Token
	// ID is for a caller who chooses only that. With a zero Token, [Store.Apply] keeps
	// the secret that is there, and it or [Store.Create] generates one that is not.
	// In a Spec that was read from a Secret, it is the ID of Token.
	ID string
	// TTL is the lifetime from the moment the Secret is made. A Spec read from
	// a Secret has Expires instead.
	TTL time.Duration
	// Expires is stored in whole seconds, rounded up.
	Expires      time.Time
	NeverExpires bool
	Usages       []Usage
	// Groups are the token's groups beyond system:bootstrappers. Each begins
	// with "system:bootstrappers:".
	Groups      []string
	Description string
	// Labels are those of the Secret.
	Labels map[string]string

	unknown map[string]*string // data keys that this package does not interpret; they may be secret
}

// NodeSpec describes a token for joining nodes, as kubeadm would make it: both
// usages and [NodeGroup].
func NodeSpec(ttl time.Duration) Spec {
	return Spec{TTL: ttl, Usages: []Usage{Authentication, Signing}, Groups: []string{NodeGroup}}
}

// Has reports whether the spec lists the usage.
func (s Spec) Has(usage Usage) bool { return slices.Contains(s.Usages, usage) }

// LogValue logs the spec with its token masked.
func (s Spec) LogValue() slog.Value {
	lifetime := slog.Time("expires", s.Expires)
	if s.NeverExpires {
		lifetime = slog.Bool("neverExpires", true)
	} else if s.TTL != 0 {
		lifetime = slog.Duration("ttl", s.TTL)
	}
	return slog.GroupValue(slog.Any("token", s.Token), lifetime, slog.Any("usages", s.Usages),
		slog.Any("groups", s.Groups))
}

// Secret returns the Secret that stores the token. A TTL counts from now.
func (s Spec) Secret(now time.Time) (*corev1.Secret, error) {
	if err := s.validate(); err != nil {
		return nil, fmt.Errorf("invalid token spec: %w", err)
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem,
			Name:      util.BootstrapTokenSecretName(s.Token.ID()),
			Labels:    maps.Clone(s.Labels),
		},
		Type: api.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			api.BootstrapTokenIDKey:     []byte(s.Token.ID()),
			api.BootstrapTokenSecretKey: []byte(s.Token.RevealSecret()),
		},
	}
	for key, value := range s.unknown {
		secret.Data[key] = []byte(*value)
	}
	for _, usage := range s.Usages {
		secret.Data[api.BootstrapTokenUsagePrefix+string(usage)] = []byte("true")
	}
	if len(s.Groups) > 0 {
		secret.Data[api.BootstrapTokenExtraGroupsKey] = []byte(strings.Join(s.Groups, ","))
	}
	if s.Description != "" {
		secret.Data[api.BootstrapTokenDescriptionKey] = []byte(s.Description)
	}
	if s.TTL > 0 {
		SetExpiry(secret, now.Add(s.TTL))
	} else if !s.NeverExpires {
		SetExpiry(secret, s.Expires)
	}
	return secret, nil
}

func (s Spec) validate() error {
	lifetimes := 0
	for _, set := range []bool{s.TTL != 0, !s.Expires.IsZero(), s.NeverExpires} {
		if set {
			lifetimes++
		}
	}
	switch {
	case s.Token.IsZero():
		return errors.New("it has no token")
	case s.ID != "" && s.ID != s.Token.ID():
		return errors.New("its ID is not that of its token")
	case lifetimes != 1:
		return errors.New("set exactly one of TTL, Expires and NeverExpires")
	case s.TTL < 0:
		return fmt.Errorf("the TTL %s is negative", s.TTL)
	case s.Expires.Year() < 0 || roundUp(s.Expires).Year() > 9999:
		return errors.New("the expiry lies outside the years that RFC 3339 can hold")
	}
	for _, usage := range s.Usages {
		if usage == "" || len(validation.IsConfigMapKey(api.BootstrapTokenUsagePrefix+string(usage))) > 0 {
			return fmt.Errorf("the usage %s cannot be part of a Secret's key", quote.Value(string(usage)))
		}
	}
	return checkGroups(s.Groups)
}

// longWord may be a secret under the wrong key. "bootstrappers" is just shorter.
var longWord = regexp.MustCompile(`[A-Za-z0-9]{14,}`)

func checkGroups(groups []string) error {
	for _, group := range groups {
		if util.ValidateBootstrapGroupName(group) != nil {
			return fmt.Errorf(`the group %s is not "system:bootstrappers:" followed by a-z, 0-9, ":" or "-"`,
				quote.Value(longWord.ReplaceAllLiteralString(group, "...")))
		}
	}
	return nil
}

// FromSecret reads a token's Secret. Unknown usages and data keys are kept, and
// [Spec.Secret] writes them again. An expired token is no error; a Secret that
// Kubernetes could never use wraps [ErrMalformed].
func FromSecret(secret *corev1.Secret) (Spec, error) {
	if secret == nil {
		return Spec{}, errors.New("no Secret was given")
	}
	spec, flaws := read(secret)
	if len(flaws) > 0 {
		return Spec{}, fmt.Errorf("%w: Secret %s: %s", ErrMalformed, quote.Value(secret.Name), flaws[0].what)
	}
	return spec, nil
}

// A flaw is a reason for which a component ignores a Secret.
type flaw struct{ what, effect string }

func read(secret *corev1.Secret) (spec Spec, flaws []flaw) {
	const ignored = "the signer and the API server ignore it"
	data := contents(secret)
	take := func(key string) string {
		defer delete(data, key)
		return data[key]
	}
	if secret.Type != api.SecretTypeBootstrapToken {
		flaws = append(flaws, flaw{
			fmt.Sprintf("its type is %s, not %s", quote.Value(string(secret.Type)), api.SecretTypeBootstrapToken), ignored,
		})
	}
	if secret.Namespace != "" && secret.Namespace != metav1.NamespaceSystem {
		flaws = append(flaws, flaw{
			fmt.Sprintf("it is in namespace %s, not kube-system", quote.Value(secret.Namespace)), ignored,
		})
	}
	id := take(api.BootstrapTokenIDKey)
	var err error
	if spec.Token, err = fromParts(id, take(api.BootstrapTokenSecretKey)); err != nil {
		rule := strings.TrimPrefix(err.Error(), ErrMalformed.Error()+": ")
		flaws = append(flaws, flaw{
			"in token-id and token-secret, " + rule, "no token can authenticate with it or verify its signature",
		})
	} else if name := util.BootstrapTokenSecretName(id); secret.Name != name {
		flaws = append(flaws, flaw{"its token-id requires the name " + name, ignored})
	}
	spec.ID = spec.Token.ID()
	if expiration := take(api.BootstrapTokenExpirationKey); expiration == "" {
		spec.NeverExpires = true
	} else if spec.Expires, err = time.Parse(time.RFC3339, expiration); err != nil {
		flaws = append(flaws, flaw{"its expiration is not an RFC 3339 time such as 2030-01-02T15:04:05Z",
			"it counts as expired and the token cleaner deletes it"})
	}
	if groups := take(api.BootstrapTokenExtraGroupsKey); groups != "" {
		spec.Groups = strings.Split(groups, ",")
		if err := checkGroups(spec.Groups); err != nil {
			flaws = append(flaws, flaw{
				"in auth-extra-groups, " + err.Error(), "the API server rejects it, though the signer signs for it",
			})
		}
	}
	spec.Description = take(api.BootstrapTokenDescriptionKey)
	spec.Labels = maps.Clone(secret.Labels)
	for key, value := range data {
		if usage, ok := strings.CutPrefix(key, api.BootstrapTokenUsagePrefix); ok && usage != "" && value == "true" {
			spec.Usages = append(spec.Usages, Usage(usage))
			continue
		}
		if spec.unknown == nil {
			spec.unknown = map[string]*string{}
		}
		spec.unknown[key] = &value
	}
	slices.Sort(spec.Usages)
	return spec, flaws
}

// contents returns a Secret's data as the API server would store it.
func contents(secret *corev1.Secret) map[string]string {
	data := make(map[string]string, len(secret.Data))
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	maps.Copy(data, secret.StringData)
	return data
}
