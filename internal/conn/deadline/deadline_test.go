package deadline_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin/internal/conn/deadline"
)

func TestExtendMovesEveryEndAndSetTheInnermost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		outer, cancel := deadline.After(t.Context(), time.Minute)
		defer cancel()
		inner, cancel := deadline.After(outer, time.Hour)
		defer cancel()
		deadline.Set(inner, time.Second)
		deadline.Extend(inner, time.Second)
		<-inner.Done()
		assert.Equal(t, 2*time.Second, time.Since(start))
		<-outer.Done()
		assert.Equal(t, 61*time.Second, time.Since(start))
		assert.Equal(t, context.DeadlineExceeded, context.Cause(outer))
	})
}
