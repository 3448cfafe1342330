package apicall_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
)

func TestSettlePausesAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conflict, rounds, start := errors.New("conflict"), 0, time.Now()
		lose := func() error { rounds++; return conflict }
		always := func(error) bool { return true }
		assert.Equal(t, conflict, apicall.Settle(t.Context(), always, lose))
		assert.Equal(t, 50, rounds)
		assert.Greater(t, time.Since(start), 2*time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, apicall.Settle(ctx, always, lose), context.DeadlineExceeded)

		rounds = 0
		assert.Equal(t, conflict, apicall.Settle(t.Context(), func(error) bool { return false }, lose))
		assert.Equal(t, 1, rounds)
	})
}

func TestListReadsEveryPage(t *testing.T) {
	page := func(next string, names ...string) *corev1.NodeList {
		list := &corev1.NodeList{ListMeta: metav1.ListMeta{Continue: next}}
		for _, name := range names {
			list.Items = append(list.Items, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
		return list
	}
	for name, row := range map[string]struct {
		pages map[string]*corev1.NodeList
		want  int
		fails bool
	}{
		"pages": {
			pages: map[string]*corev1.NodeList{"": page("2", "a", "b"), "2": page("3"), "3": page("", "c")}, want: 3,
		},
		"revision expired": {pages: map[string]*corev1.NodeList{"": page("gone", "a")}, want: 4},
		"endless":          {pages: map[string]*corev1.NodeList{"": page("2", "a"), "2": page("2", "b")}, fails: true},
	} {
		nodes, err := apicall.List(t.Context(), apicall.Default, metav1.ListOptions{},
			func(_ context.Context, o metav1.ListOptions) (*corev1.NodeList, error) {
				switch {
				case o.Limit == 0:
					return page("", "a", "b", "c", "d"), nil
				case row.pages[o.Continue] == nil:
					return nil, apierrors.NewResourceExpired("too old")
				}
				return row.pages[o.Continue], nil
			}, func(l *corev1.NodeList) []corev1.Node { return l.Items })
		assert.Equal(t, row.fails, err != nil, name)
		assert.Len(t, nodes, row.want, name)
	}
}
