package diagnose_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/testing/golden"
)

// factsOf names the facts that were asked for, with the kinds of their failures.
func factsOf(v reflect.Value) (names []string) {
	for i := range v.NumField() {
		name := v.Type().Field(i).Name
		if f, ok := v.Field(i).Interface().(interface{ Outcome() (bool, *fact.Failure) }); !ok {
			if v.Field(i).Kind() == reflect.Struct && name != "Now" {
				names = append(names, factsOf(v.Field(i))...)
			}
		} else if asked, failure := f.Outcome(); failure != nil {
			names = append(names, name+"("+string(failure.Kind)+")")
		} else if asked {
			names = append(names, name)
		}
	}
	return names
}

// No view loses a fact, or gains a request, unnoticed.
func TestWhatEachViewAsksOfAHealthyCluster(t *testing.T) {
	var all string
	for _, view := range []struct {
		name   string
		change func(*diagnose.Config)
	}{
		{"a worker's join", func(c *diagnose.Config) {
			c.Admin, c.Join.ControlPlane, c.Join.CertificateKey = nil, false, joinconfig.CertificateKey{}
		}},
		{"a control plane's", func(c *diagnose.Config) { c.Admin = nil }},
		{"with an admin", func(*diagnose.Config) {}},
		{"an admin alone", func(c *diagnose.Config) { c.Join = joinconfig.Params{} }},
		{"with a token's ID", func(c *diagnose.Config) { c.TokenID, c.Join = c.Join.Token.ID(), joinconfig.Params{} }},
		{"with a node that is not there", func(c *diagnose.Config) { c.Join, c.Node = joinconfig.Params{}, "a" }},
		{"or that is", func(c *diagnose.Config) { c.Node = "ready" }},
		{"a malformed join", func(c *diagnose.Config) { c.Join.Endpoint = "a b" }},
	} {
		cluster := discoverytest.New(t, discoverytest.WithControlPlaneJoin())
		require.NoError(t, cluster.SetNodeReady("ready"))
		config := asAdmin(cluster)
		view.change(&config)
		s, err := diagnose.Snapshot(config, t.Context())
		require.NoError(t, err)
		var requests []string
		for _, r := range cluster.Requests() {
			if strings.Contains(r.Path, "webhookconfigurations") || strings.HasSuffix(r.Path, "kube-public") {
				continue // these follow a dry run that was slow, as on a busy machine
			}
			requests = append(requests, fmt.Sprintln(" ", r.Method, strings.ReplaceAll(r.Path, cluster.Token().ID(), "ID")+
				map[bool]string{true: ", as a dry run"}[r.DryRun]+map[bool]string{false: ", anonymously"}[r.Credentials]))
		}
		slices.Sort(requests)
		all += fmt.Sprintf("== %s\n%s\n%s%+v\n", view.name, strings.Join(factsOf(reflect.ValueOf(*s)), " "),
			strings.Join(slices.Compact(requests), ""), diagnose.Steps(config, run(t, config)))
	}
	golden.Equal(t, "testdata/asked.golden", all)
}
