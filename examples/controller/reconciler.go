package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubejoin/kubejoin/ctrlclient"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/token"
)

const (
	machineLabel = "example.com/machine"
	joinable     = "example.com/joinable"
	dataKey      = "value"
	ttl          = 15 * time.Minute
	// rotation is how often a pool gets a new token. The old one lives on for
	// the machines that are still booting with it.
	rotation = time.Hour
)

type reconciler struct {
	client  client.Client // reads from a cache, which may be stale
	events  events.EventRecorder
	now     func() time.Time
	tokens  *token.Store // of the workload cluster
	cluster *rest.Config
	view    diagnose.Config // how the workload cluster is asked whether a node could join
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	machine := &corev1.ConfigMap{}
	if err := r.client.Get(ctx, request.NamespacedName, machine); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	kind := machine.Labels[machineLabel]
	if kind == "" || machine.Data["nodeName"] != "" {
		return ctrl.Result{}, nil // its token is left to expire
	}
	// The token follows from the owner, never from what the cache remembers, so
	// a repeated reconciliation cannot make a second one. Each call keeps it alive.
	owner := string(machine.UID)
	if kind == "pool" {
		owner = fmt.Sprintf("%s/%d", machine.UID, r.now().Truncate(rotation).Unix())
	}
	spec, err := r.tokens.Ensure(ctx, owner, token.NodeSpec(ttl))
	if err != nil {
		return ctrl.Result{}, err
	}
	if err := r.reconcileData(ctx, machine, spec); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: ttl / 3}, r.reconcileCondition(ctx, machine)
}

// reconcileCondition writes only what has changed. A real resource has a status, and meta.SetStatusCondition.
func (r *reconciler) reconcileCondition(ctx context.Context, machine *corev1.ConfigMap) error {
	report, err := diagnose.Run(ctx, r.view)
	if err != nil {
		return err
	}
	c := ctrlclient.Condition("Joinable", report)
	if text := fmt.Sprintf("%s %s %s", c.Status, c.Reason, c.Message); machine.Annotations[joinable] != text {
		before := machine.DeepCopy()
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, joinable, text)
		return r.client.Patch(ctx, machine, client.MergeFrom(before))
	}
	return nil
}

func (r *reconciler) reconcileData(ctx context.Context, machine *corev1.ConfigMap, spec token.Spec) error {
	params, err := joinconfig.ForCluster(r.cluster, spec.Token)
	if err != nil {
		return err
	}
	text, err := params.JoinConfiguration(joinconfig.V1beta4)
	if err != nil {
		return err
	}
	data := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: machine.Namespace, Name: machine.Name}}
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(data), data); apierrors.IsNotFound(err) {
		data.Data = map[string][]byte{dataKey: text}
		if err := ctrl.SetControllerReference(machine, data, r.client.Scheme()); err != nil {
			return err
		}
		return client.IgnoreAlreadyExists(r.client.Create(ctx, data))
	} else if err != nil {
		return err
	}

	given, _, err := joinconfig.Parse(data.Data[dataKey])
	if err != nil {
		return err
	}
	drift := given.Compare(joinconfig.Held{Tokens: []token.Spec{spec}, Pins: params.Pins, Now: r.now()})
	if drift.Err() != nil && machine.Labels[machineLabel] == "pool" {
		data.Data[dataKey] = text
		return r.client.Update(ctx, data)
	}
	// A single machine has already booted with its data, so rewriting that would not help.
	for _, f := range drift.Findings {
		r.events.Eventf(machine, data, corev1.EventTypeWarning, f.Code.Reason(), "Compare", "%s", f.Message)
	}
	return nil
}
