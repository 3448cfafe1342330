// Package replay stores snapshots of the emulated machine for tests. make machine writes them.
//
// So that they can be reviewed, each file is an indented JSON merge patch of one of two bases:
// a machine before its join, and a node. Text of several lines is stored as a list of lines.
package replay

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A Replay is a snapshot, with the fault that was seen to stop its machine.
type Replay struct {
	// Cause is the code of the first error. It is empty for a machine that works.
	Cause    kubejoin.Code
	Snapshot *snapshot.Snapshot
}

// The bases. They are healthy, and are never written again, since every other file depends on them.
const (
	BeforeJoin = "base/before-join"
	Node       = "base/node"
)

// A file is a Replay as it is stored. A base has no Base, and its Patch is the whole snapshot.
type file struct {
	Cause kubejoin.Code `json:",omitempty"`
	Base  string        `json:",omitempty"`
	Patch json.RawMessage
}

func pathOf(name string) string {
	_, source, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(source), "testdata", name+".json")
}

// Names lists the replays, without the bases.
func Names(t testing.TB) (names []string) {
	paths, err := filepath.Glob(pathOf("*"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".json"))
	}
	return names
}

// Load reads a replay or a base.
func Load(t testing.TB, name string) Replay {
	stored := read(t, name)
	whole := []byte(stored.Patch)
	if stored.Base != "" {
		var err error
		whole, err = jsonpatch.MergePatch(read(t, stored.Base).Patch, stored.Patch)
		require.NoError(t, err, name)
	}
	replay := Replay{Cause: stored.Cause}
	require.NoError(t, json.Unmarshal(rewrite(t, whole, joinLines), &replay.Snapshot), name)
	for _, probe := range probesOf(replay.Snapshot) {
		if len(probe.All) == 1 {
			probe.All = slices.Repeat(probe.All, connections)
		}
	}
	return replay
}

func read(t testing.TB, name string) (stored file) {
	data, err := os.ReadFile(pathOf(name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &stored), name)
	return stored
}

// Save stores a replay as a patch of the base that it is closer to.
func Save(t testing.TB, name string, replay Replay) {
	whole, stored := encode(t, replay.Snapshot), file{Cause: replay.Cause}
	for _, base := range []string{BeforeJoin, Node} {
		patch, err := jsonpatch.CreateMergePatch(read(t, base).Patch, whole)
		require.NoError(t, err)
		if stored.Patch == nil || len(patch) < len(stored.Patch) {
			stored.Base, stored.Patch = base, patch
		}
	}
	text, err := json.MarshalIndent(stored, "", "  ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(pathOf(name), append(text, '\n'), 0o600))
}

// What differs between two runs, and says nothing about a machine.
var incidental = map[*regexp.Regexp]string{
	regexp.MustCompile(`registry\.k\w+\.io`):    "registry.example.com",
	regexp.MustCompile(`192\.0\.2\.10:\d{5}\b`): "192.0.2.10:6443",
}

// connections is how many answers a probe has. If they are all the same, one is stored.
const connections = 16

func probesOf(s *snapshot.Snapshot) []*snapshot.Probe {
	return []*snapshot.Probe{&s.Endpoint.Value, &s.Advertised.Value}
}

func encode(t testing.TB, s *snapshot.Snapshot) []byte {
	s = Masked(t, s)
	for _, probe := range probesOf(s) {
		differs := func(a snapshot.Answer) bool { return !assert.ObjectsAreEqual(a, probe.All[0]) }
		if len(probe.All) == connections && !slices.ContainsFunc(probe.All, differs) {
			probe.All = probe.All[:1]
		}
	}
	data, err := json.Marshal(s)
	require.NoError(t, err)
	for pattern, fixed := range incidental {
		data = pattern.ReplaceAll(data, []byte(fixed))
	}
	return rewrite(t, data, splitLines)
}

// Masked returns a copy of a snapshot in which every text is masked, so that it may be saved.
func Masked(t testing.TB, s *snapshot.Snapshot) *snapshot.Snapshot {
	return WithTexts(t, s, func(text string) string { return quote.Redact(text) })
}

// WithTexts returns a copy of a snapshot in which each text is changed.
func WithTexts(t testing.TB, s *snapshot.Snapshot, change func(string) string) (changed *snapshot.Snapshot) {
	data, err := json.Marshal(s)
	require.NoError(t, err)
	data = rewrite(t, data, func(value any) any {
		if text, isText := value.(string); isText {
			return change(text)
		}
		return value
	})
	require.NoError(t, json.Unmarshal(data, &changed))
	return changed
}
