package fact_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/fact"
)

func TestKindsOfFailure(t *testing.T) {
	forbidden := func(why string) error { return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(why)) }
	for err, want := range map[error]fact.Kind{
		errors.New(`"system:anonymous"`): fact.Unseen, fs.ErrPermission: fact.Forbidden, fs.ErrNotExist: fact.Absent,
		os.ErrDeadlineExceeded: fact.TimedOut, context.Canceled: fact.TimedOut,
		forbidden(`User "a" cannot get resource`):                                        fact.Forbidden,
		forbidden(`User "system:anonymous" cannot get resource`):                         fact.Rejected,
		forbidden(`webhook "a" denied`):                                                  fact.Refused,
		apierrors.NewInvalid(schema.GroupKind{}, "", nil):                                fact.Refused,
		apierrors.NewUnauthorized(""):                                                    fact.Rejected,
		apierrors.NewInternalError(errors.New("a")):                                      fact.Broken,
		transport.Fail(kubejoin.CodeEndpointUnreachable, fs.ErrPermission, "a firewall"): fact.Broken,
	} {
		assert.Equal(t, want, fact.FailureOf(err).Kind, err)
	}
}

func TestAnotherFactCountsOnlyWhereThisSettlesNothing(t *testing.T) {
	known, absent, unseen := fact.Known(1), fact.Of(0, fs.ErrNotExist), fact.Without[int]("a")
	assert.Equal(t, []fact.Fact[int]{known, absent, unseen, known},
		[]fact.Fact[int]{known.Or(absent), absent.Or(known), unseen.Or(fact.Fact[int]{}), unseen.Or(known)})
}
