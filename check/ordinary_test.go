package check_test

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check"
)

func TestALargeInventoryWithHostVarsIsChecked(t *testing.T) {
	tree, hosts := fstest.MapFS{}, "[kube_control_plane]\nn0\n[etcd]\nn0\n[kube_node]\n"
	for i := range 5000 {
		hosts += fmt.Sprintf("n%d\n", i)
		tree[fmt.Sprintf("host_vars/n%d.yml", i)] = &fstest.MapFile{
			Data: fmt.Appendf(nil, "kubelet_custom_flags: [--node-labels=rack=%d]\n", i)}
	}
	tree["hosts.ini"] = &fstest.MapFile{Data: []byte(hosts)}
	tree["group_vars/all.yml"] = &fstest.MapFile{Data: []byte("kube_pods_subnet: 10.0.0.0/9\nkube_version: 1.33.1\n")}
	tree["host_vars/n4999.yml"].Data = []byte("kubelet_custom_flags: [--network-plugin=cni]\n")
	report, err := check.FS(t.Context(), tree, check.Options{})
	require.NoError(t, err)
	assert.True(t, report.Has(kubejoin.CodeKubeletFlagInvalid), report)
}

func TestWhatIsNotPassedOver(t *testing.T) {
	const cluster = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n"
	const small = cluster + "networking: {podSubnet: 10.244.0.0/25}\n"
	for name, c := range map[string]struct{ text, says string }{
		"a stray word":     {"kubeadm init --pod-network-cidr=10.244.0.0/16 now\n", "error argument-invalid"},
		"a here-document":  {"#!/bin/sh\ncat >a <<EOF\n" + small + "EOF\n", "here-document"},
		"a removed flag":   {cluster + "apiServer: {extraArgs: [{name: cloud-provider, value: a}]}", "after 1.32"},
		"any other":        {cluster + "apiServer: {extraArgs: [{name: profiling, value: a}]}", "not known whether"},
		"a variable twice": {"A=10.0.0.0/25\nA=$B\nkubeadm init --pod-network-cidr=$A\n", "still a template"},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := check.Files(t.Context(), []check.File{{Name: "a", Data: []byte(c.text)}}, check.Options{})
			require.NoError(t, err)
			assert.Contains(t, fmt.Sprint(report), c.says)
		})
	}

	dir, other := t.TempDir(), t.TempDir()
	require.NoError(t, errors.Join(
		os.WriteFile(other+"/a.yaml", []byte(small), 0o600), os.WriteFile(dir+"/notes.txt", []byte("a: b"), 0o600),
		os.Symlink(other, dir+"/linked"), os.Symlink(dir, other+"/back")))
	report, err := check.Paths(t.Context(), []string{dir}, check.Options{})
	require.NoError(t, err)
	assert.ErrorContains(t, report.Err(), "linked/a.yaml")
	assert.Contains(t, fmt.Sprint(report.Skipped), "notes.txt")
}
