package core

import (
	"context"
	"encoding/json"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
)

// Argo CD can be told to ignore the fields that we manage. So our entry in managedFields must go when an object
// is handed back, or Git would never move its weights again. Any write that sets a value brings the entry back.
// An object is therefore handed back in two writes: its values, and then our record, label and entry.

// BorrowedLabel lets a starting controller ask whether any object has a record, without loading them all.
const BorrowedLabel = routing.Domain + "/borrowed"

// IgnoreOurFields is the Writer.Remedy for a kind that is weighted in place.
func IgnoreOurFields(kind string) string {
	return "in Argo CD, give " + kind + "s an entry under ignoreDifferences with managedFieldsManagers: [" + FieldManager + "]"
}

func isOurs(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == FieldManager }

// Managed reports whether an object has our entry.
func Managed(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), isOurs)
}

// SlimManagedFields leaves a stub of our entry, and no other.
func SlimManagedFields(object metav1.Object) {
	var stub []metav1.ManagedFieldsEntry
	if Managed(object) {
		stub = []metav1.ManagedFieldsEntry{{Manager: FieldManager}}
	}
	object.SetManagedFields(stub)
}

// OnlyRemoves reports whether desired labels or annotations are reached without setting a value.
func OnlyRemoves(current, desired map[string]string) bool {
	for key, value := range desired {
		if stored, has := current[key]; !has || stored != value {
			return false
		}
	}
	return true
}

// Patcher is a typed client for one namespace.
type Patcher[T Object] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

// Patch sends a change's merge patch. If the change drops our entry, so does the patch.
func Patch[T Object](ctx context.Context, api Patcher[T], change Change[T], patch []byte) (reply T, err error) {
	name := change.Before.GetName()
	if Managed(change.Before) && !Managed(change.After) {
		if patch, err = withoutOurEntry(ctx, api, name, patch); err != nil {
			return reply, err
		}
	}
	// By default the API server decodes a patch once more, only to warn of unknown and repeated fields.
	return api.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager, FieldValidation: metav1.FieldValidationIgnore})
}

// withoutOurEntry reads the other entries, which the patch's resourceVersion guards.
func withoutOurEntry[T Object](ctx context.Context, api Patcher[T], name string, patch []byte) ([]byte, error) {
	live, err := api.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var others metav1.PartialObjectMetadata
	if others.ManagedFields = slices.DeleteFunc(live.GetManagedFields(), isOurs); len(others.ManagedFields) == 0 {
		others.ManagedFields = []metav1.ManagedFieldsEntry{{}} // an empty list would leave them as they are
	}
	entries, err := json.Marshal(others)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergeMergePatches(patch, entries)
}
