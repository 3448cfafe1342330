package token_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubejoin/kubejoin/token"
)

func ExampleParse() {
	t, _ := token.Parse("abcdef.0123456789abcdef")
	fmt.Println(t, t.ID())
	_, err := token.Parse("abcdef.0123456789")
	fmt.Println(err)
	// Output:
	// abcdef.**************** abcdef
	// malformed bootstrap token: the secret has 10 characters, not 16
}

func ExampleGenerate() {
	t, err := token.Generate()
	fmt.Println(len(t.Reveal()), err)
	// Output: 23 <nil>
}

func ExampleStore_Create() {
	store := token.NewStore(fake.NewClientset().CoreV1().Secrets("kube-system"))
	spec, err := store.Create(context.Background(), token.NodeSpec(time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(spec.Usages, spec.Groups)
	// Output: [authentication signing] [system:bootstrappers:kubeadm:default-node-token]
}

func ExampleStore_Ensure() {
	store := token.NewStore(fake.NewClientset().CoreV1().Secrets("kube-system"))
	first, _ := store.Ensure(context.Background(), "machine-1", token.NodeSpec(15*time.Minute))
	again, _ := store.Ensure(context.Background(), "machine-1", token.NodeSpec(15*time.Minute))
	fmt.Println(first.Token.Equal(again.Token))
	// Output: true
}

// A controller with its own client works on Secrets.
func ExampleSpec_Secret() {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	spec := token.NodeSpec(15 * time.Minute)
	spec.Token, _ = token.Parse("abcdef.0123456789abcdef")
	secret, _ := spec.Secret(now)

	if now = now.Add(10 * time.Minute); token.Due(secret, now, 10*time.Minute) {
		token.SetExpiry(secret, now.Add(15*time.Minute))
	}
	spec, _ = token.FromSecret(secret)
	fmt.Println(secret.Name, spec.Expires)
	// Output: bootstrap-token-abcdef 2030-01-01 12:25:00 +0000 UTC
}

func ExampleCheck() {
	spec := token.Spec{NeverExpires: true, Usages: []token.Usage{token.Authentication}}
	spec.Token, _ = token.Generate()
	secret, _ := spec.Secret(time.Now())
	fmt.Println(token.Check(secret, time.Now(), token.Signing).Findings[0].Message)
	// Output: usage-bootstrap-signing is not exactly "true", so the signer does not sign cluster-info for this token
}

func ExampleStore_Release() {
	ctx := context.Background()
	store := token.NewStore(fake.NewClientset().CoreV1().Secrets("kube-system"))
	_, _ = store.Ensure(ctx, "machine-1", token.NodeSpec(time.Hour))

	fmt.Println(store.Release(ctx, "machine-1"))
	fmt.Println(store.Release(ctx, "machine-1")) // there is none any more
	// Output:
	// <nil>
	// <nil>
}

func ExampleStore_List() {
	ctx := context.Background()
	store := token.NewStore(fake.NewClientset().CoreV1().Secrets("kube-system"))
	_, _ = store.Ensure(ctx, "machine-1", token.NodeSpec(time.Hour))
	_, _ = store.Ensure(ctx, "machine-2", token.NodeSpec(time.Hour))

	entries, _ := store.List(ctx, token.OwnedBy("machine-1"))
	for _, entry := range entries {
		fmt.Println(entry.Name, store.Delete(ctx, entry.Spec.Token.ID()))
	}
	// Output: bootstrap-token-izl429 <nil>
}

func ExampleStore_Prune() {
	ctx := context.Background()
	store := token.NewStore(fake.NewClientset().CoreV1().Secrets("kube-system"))
	_, _ = store.Ensure(ctx, "machine-1", token.NodeSpec(time.Minute))

	later := func() time.Time { return time.Now().Add(time.Hour) }
	fmt.Println(store.WithClock(later).Prune(ctx))
	// Output: [bootstrap-token-izl429] <nil>
}

func ExampleStore_Apply() {
	store := token.NewStore(fake.NewClientset().CoreV1().Secrets("kube-system"))
	spec := token.NodeSpec(time.Hour)
	spec.ID = "pool01"
	first, _ := store.Apply(context.Background(), spec)
	second, err := store.Apply(context.Background(), spec)
	fmt.Println(second.Token.ID(), second.Token.Equal(first.Token), err)
	// Output: pool01 true <nil>
}

func ExampleStore_Refresh() {
	ctx := context.Background()
	store := token.NewStore(fake.NewClientset().CoreV1().Secrets("kube-system"))
	spec, _ := store.Create(ctx, token.NodeSpec(5*time.Minute))
	for range 2 {
		_, extended, _ := store.Refresh(ctx, spec.Token.ID(), 10*time.Minute, 15*time.Minute)
		fmt.Println(extended)
	}
	// Output:
	// true
	// false
}

func ExampleStore_Authenticate() {
	ctx := context.Background()
	store := token.NewStore(fake.NewClientset().CoreV1().Secrets("kube-system"))
	made, _ := store.Create(ctx, token.NodeSpec(time.Hour))
	spec, err := store.Authenticate(ctx, made.Token)
	fmt.Println(spec.Groups, err)
	// Output: [system:bootstrappers:kubeadm:default-node-token] <nil>
}

func ExampleStore_AuthenticateFor() {
	ctx := context.Background()
	store := token.NewStore(fake.NewClientset().CoreV1().Secrets("kube-system"))
	made, _ := store.Create(ctx, token.Spec{Expires: time.Now().Add(time.Hour), Usages: []token.Usage{"controller-join"}})
	_, forControllers := store.AuthenticateFor(ctx, made.Token, "controller-join")
	_, forKubelets := store.Authenticate(ctx, made.Token)
	fmt.Println(forControllers == nil, forKubelets == nil)
	// Output: true false
}
