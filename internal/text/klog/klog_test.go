package klog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin/internal/text/klog"
)

const sample = `{"ts":1700000000500,"caller":"app/server.go:7","msg":"Started","v":0,"node":{"name":"a"},"port":1}`

func TestFromJSON(t *testing.T) {
	text, isJSON := klog.FromJSON(sample)
	assert.True(t, isJSON)
	assert.Equal(t, `I1114 22:13:20.500000       0 server.go:7] "Started" node="a" port="1"`, text)
}

func FuzzFromJSON(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, line string) {
		if text, isJSON := klog.FromJSON(line); isJSON {
			assert.Contains(t, "IE", text[:1])
		}
	})
}
