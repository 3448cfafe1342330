package ansible_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/check/internal/ansible"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

func TestPrecedence(t *testing.T) {
	file := document.NewFile(budget.New(0), "hosts")
	var inv ansible.Inventory
	inv.AddINI(file, `
[child]
node[08:10] a=host
[zebra]
node08
[apple]
node08
[parent:children]
child
[all:vars]
a=all
b=all
e=all
[parent:vars]
a=parent
b=parent
c=parent
[child:vars]
c=child
[zebra:vars]
d=zebra
[apple:vars]
d=apple
`)
	require.NoError(t, file.Err())
	get := func(name string) string {
		v, _ := inv.Var(inv.Host("node08"), name)
		return v.Text()
	}
	for name, want := range map[string]string{
		"a": "host", "b": "parent", "c": "child", "d": "zebra", "e": "all", "f": "",
	} {
		assert.Equal(t, want, get(name), name)
	}
	assert.Len(t, inv.Members("parent"), 3)

	set := func(text string) ansible.Vars { return ansible.Vars{"c": document.Scalar(file, 1, "c", text)} }
	inv.Group("all").Files = set("group_vars")
	assert.Equal(t, "group_vars", get("c"))
	inv.Host("node08").Files = set("host_vars")
	assert.Equal(t, "host_vars", get("c"))
	inv.Extra = set("extra")
	assert.Equal(t, "extra", get("c"))
}
