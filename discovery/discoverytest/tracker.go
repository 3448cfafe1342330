package discoverytest

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
)

// kindOf returns the kind of a built-in object, or the zero value.
func kindOf(object runtime.Object) schema.GroupVersionKind {
	if kinds, _, err := scheme.Scheme.ObjectKinds(object); err == nil {
		return kinds[0]
	}
	return schema.GroupVersionKind{}
}

func resourceOf(object runtime.Object) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(kindOf(object)) // as the tracker does
	return resource
}

// kindFor returns the kind that a resource holds, or the zero value.
func kindFor(resource schema.GroupVersionResource) schema.GroupVersionKind {
	for name := range scheme.Scheme.KnownTypes(resource.GroupVersion()) {
		kind := resource.GroupVersion().WithKind(name)
		if guess, _ := meta.UnsafeGuessKindToResource(kind); guess == resource {
			return kind
		}
	}
	return schema.GroupVersionKind{}
}

func empty[P runtime.Object]() P { return reflect.New(reflect.TypeFor[P]().Elem()).Interface().(P) }

// find returns a copy of an object, or nil.
func find[P runtime.Object](tracker clienttesting.ObjectTracker, namespace, name string) P {
	object, _ := tracker.Get(resourceOf(empty[P]()), namespace, name)
	found, _ := object.(P)
	return found
}

// all returns copies of a namespace's objects, or of every namespace's.
func all[P runtime.Object](tracker clienttesting.ObjectTracker, namespace string) (objects []P) {
	if list, err := tracker.List(resourceOf(empty[P]()), kindOf(empty[P]()), namespace); err == nil {
		items, _ := meta.ExtractList(list)
		for _, item := range items {
			objects = append(objects, item.(P))
		}
	}
	return objects
}

func appendAll[P runtime.Object](objects []runtime.Object, tracker clienttesting.ObjectTracker) []runtime.Object {
	for _, object := range all[P](tracker, "") {
		objects = append(objects, object)
	}
	return objects
}
