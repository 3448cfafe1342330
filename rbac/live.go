package rbac

import (
	"context"
	"errors"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// ReviewClient asks about other identities.
// clientset.AuthorizationV1().SubjectAccessReviews() is one.
type ReviewClient interface {
	Create(context.Context, *authorizationv1.SubjectAccessReview,
		metav1.CreateOptions) (*authorizationv1.SubjectAccessReview, error)
}

// SelfReviewClient asks about its own identity.
// clientset.AuthorizationV1().SelfSubjectAccessReviews() is one.
type SelfReviewClient interface {
	Create(context.Context, *authorizationv1.SelfSubjectAccessReview,
		metav1.CreateOptions) (*authorizationv1.SelfSubjectAccessReview, error)
}

type authorizerFunc func(context.Context, Request) (Decision, error)

func (f authorizerFunc) Allowed(ctx context.Context, r Request) (Decision, error) {
	decision, err := apicall.Call(ctx, apicall.Limit(ctx),
		func(ctx context.Context) (Decision, error) { return f(ctx, r) })
	return decision, quote.Error(err)
}

// Live asks the cluster about any identity. It sees every authorizer that the
// API server runs, not only RBAC. Here and in [Self], a review may take until its
// context's deadline, or ten seconds if there is none.
func Live(client ReviewClient) Authorizer {
	return authorizerFunc(func(ctx context.Context, r Request) (Decision, error) {
		spec := authorizationv1.SubjectAccessReviewSpec{User: r.Identity.User, Groups: r.Identity.allGroups()}
		spec.ResourceAttributes, spec.NonResourceAttributes = r.Action.attributes()
		review, err := client.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		if err != nil {
			return Decision{}, err
		}
		return decide(review.Status)
	})
}

// Self asks the cluster about the client's own identity, which needs no permissions.
// It answers requests about self's user, or about groups that self is in. For
// any other identity it fails, and [Check] skips.
func Self(client SelfReviewClient, self Identity) Authorizer {
	own := self.allGroups()
	return authorizerFunc(func(ctx context.Context, r Request) (Decision, error) {
		foreign := func(group string) bool { return !slices.Contains(own, group) }
		if r.Identity.User != "" && r.Identity.User != self.User || slices.ContainsFunc(r.Identity.Groups, foreign) {
			return Decision{}, errors.New("a client can review only its own permissions")
		}
		var spec authorizationv1.SelfSubjectAccessReviewSpec
		spec.ResourceAttributes, spec.NonResourceAttributes = r.Action.attributes()
		review, err := client.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		if err != nil {
			return Decision{}, err
		}
		return decide(review.Status)
	})
}

func (a Action) attributes() (*authorizationv1.ResourceAttributes, *authorizationv1.NonResourceAttributes) {
	if a.Path != "" {
		return nil, &authorizationv1.NonResourceAttributes{Verb: a.Verb, Path: a.Path}
	}
	return &authorizationv1.ResourceAttributes{
		Verb: a.Verb, Group: a.APIGroup, Resource: a.Resource, Subresource: a.Subresource, Namespace: a.Namespace,
		Name: a.Name,
	}, nil
}

func decide(status authorizationv1.SubjectAccessReviewStatus) (Decision, error) {
	// A dangling binding is a denial. Any other trouble, such as a dead
	// authorization webhook, leaves the question open.
	if trouble := status.EvaluationError; trouble != "" && !status.Allowed && !status.Denied &&
		!strings.Contains(trouble, " not found") {
		return Decision{}, errors.New(trouble)
	}
	return Decision{Allowed: status.Allowed, Reason: quote.Text(status.Reason)}, nil
}
