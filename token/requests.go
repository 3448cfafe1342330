package token

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/token/util"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func (s *Store) get(ctx context.Context, id string) (*corev1.Secret, error) {
	secret, err := apicall.Call(ctx, s.timeout, func(ctx context.Context) (*corev1.Secret, error) {
		return s.secrets.Get(ctx, util.BootstrapTokenSecretName(id), metav1.GetOptions{})
	})
	return secret, quote.Error(err)
}

func (s *Store) create(ctx context.Context, spec Spec) (*corev1.Secret, error) {
	secret, err := spec.Secret(s.now())
	if err != nil {
		return nil, err
	}
	return s.write(ctx, secret, func(ctx context.Context) (*corev1.Secret, error) {
		return s.secrets.Create(ctx, secret, metav1.CreateOptions{})
	})
}

func (s *Store) update(ctx context.Context, secret *corev1.Secret) (*corev1.Secret, error) {
	return s.write(ctx, secret, func(ctx context.Context) (*corev1.Secret, error) {
		return s.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	})
}

// updateOrCreate writes a changed Secret, or makes it anew from spec if it is gone.
func (s *Store) updateOrCreate(ctx context.Context, changed *corev1.Secret, spec Spec) (*corev1.Secret, error) {
	secret, err := s.update(ctx, changed)
	if apierrors.IsNotFound(err) { // the cleaner was faster
		return s.create(ctx, spec)
	}
	return secret, err
}

// write masks the secret in the error: admission may quote what it refuses.
func (s *Store) write(ctx context.Context, secret *corev1.Secret,
	request func(context.Context) (*corev1.Secret, error)) (*corev1.Secret, error) {
	value := secret.Data[api.BootstrapTokenSecretKey]
	stored, err := apicall.Call(ctx, s.timeout, request)
	return stored, quote.Error(err, string(value), base64.RawStdEncoding.EncodeToString(value))
}

func (s *Store) delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	_, err := apicall.Call(ctx, s.timeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.secrets.Delete(ctx, name, options)
	})
	return quote.Error(err)
}

func (s *Store) list(ctx context.Context, selector labels.Selector) ([]corev1.Secret, error) {
	if selector == nil {
		selector = labels.Everything()
	}
	options := metav1.ListOptions{
		FieldSelector: "type=" + string(api.SecretTypeBootstrapToken), LabelSelector: selector.String(),
	}
	secrets, err := apicall.List(ctx, s.timeout, options, s.secrets.List,
		func(l *corev1.SecretList) []corev1.Secret { return l.Items })
	if err != nil {
		return nil, quote.Error(err)
	}
	secrets = slices.DeleteFunc(secrets, func(secret corev1.Secret) bool { // fake clients ignore selectors
		return secret.Type != api.SecretTypeBootstrapToken || !selector.Matches(labels.Set(secret.Labels))
	})
	slices.SortFunc(secrets, func(a, b corev1.Secret) int { return cmp.Compare(a.Name, b.Name) })
	return secrets, nil
}

// settle repeats a round that lost a race.
func (s *Store) settle(ctx context.Context, round func() error) error {
	err := apicall.Settle(ctx, apicall.Lost, round)
	if s.cached && apicall.Lost(err) {
		return fmt.Errorf("the client's cache is behind the API server; try again later: %w", err)
	}
	return err
}

// confirm fails unless a Secret that may have come from a cache is still as it was read.
func (s *Store) confirm(ctx context.Context, secret *corev1.Secret) error {
	if !s.cached {
		return nil
	}
	_, err := s.write(ctx, secret, func(ctx context.Context) (*corev1.Secret, error) {
		return s.secrets.Update(ctx, secret.DeepCopy(), metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
	})
	if apierrors.IsNotFound(err) {
		return apierrors.NewConflict(corev1.Resource("secrets"), secret.Name, errors.New("it has been deleted"))
	}
	return err
}

// confirmAbsent fails if a Secret that a cache does not show is there after all.
func (s *Store) confirmAbsent(ctx context.Context, id string) error {
	if !s.cached {
		return nil
	}
	name := util.BootstrapTokenSecretName(id)
	err := s.delete(ctx, name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err == nil:
		return apierrors.NewAlreadyExists(corev1.Resource("secrets"), name)
	}
	return err
}
