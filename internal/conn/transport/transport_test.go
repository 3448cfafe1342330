package transport_test

import (
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin/internal/conn/transport"
)

// A link answers with a megabyte, at so many bytes a second.
type link struct{ rate, sent int }

func (l *link) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(l)}, nil
}

func (l *link) Read(p []byte) (int, error) {
	if l.sent >= 1<<20 {
		return 0, io.EOF
	}
	time.Sleep(time.Duration(len(p)) * time.Second / time.Duration(l.rate))
	l.sent += len(p)
	return len(p), nil
}

func TestAResponseThatKeepsComingGetsMoreTime(t *testing.T) {
	for rate, timesOut := range map[int]bool{50_000: false, 5_000: true} {
		synctest.Test(t, func(t *testing.T) {
			_, _, err := transport.Send(
				t.Context(),
				&link{rate: rate},
				transport.Request{URL: "https://a", Timeout: 5 * time.Second},
			)
			assert.Equal(t, timesOut, transport.Silent(err), err)
		})
	}
}
