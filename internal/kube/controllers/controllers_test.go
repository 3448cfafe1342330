package controllers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin/internal/kube/controllers"
)

func TestIn(t *testing.T) {
	for list, want := range map[string][2]bool{
		"*":                                {false, true},
		"*,bootstrapsigner":                {true, true},
		"bootstrap-signer-controller":      {true, false},
		"*,-csrsigning":                    {false, false},
		"-bootstrapsigner,bootstrapsigner": {false, false},
		"csrsigning,-csrsigning":           {false, true},
	} {
		assert.Equal(t, want, [2]bool{controllers.Signer.In(list), controllers.CSRSigner.In(list)}, list)
		assert.True(t, controllers.Signer.In(controllers.Signer.AddTo(list)), list)
	}
}
