package openshift

import (
	"context"
	"encoding/json"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Argo CD can be told to ignore the fields that we manage. So our entry in managedFields must go when a Route
// is handed back, or Git would never move its weights again. Any write that sets a value brings the entry back.
// A Route is therefore handed back in two writes: its values, and then our record, label and entry.

func isOurs(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == core.FieldManager }

// managed reports whether a Route has our entry. The cache keeps a stub of it, and no other.
func managed(r *route) bool { return slices.ContainsFunc(r.ManagedFields, isOurs) }

// proposeHandBack adds the next write from a Route to desired, which has no record. rec may be nil.
func proposeHandBack(plan *core.Plan[*route], current, desired *route, rec *record) {
	switch {
	case !managed(current):
		propose(plan, current, desired, false, "")
	case onlyRemoves(current, desired):
		desired.ManagedFields = nil
		cleanUp(plan, change{Before: current, After: desired, SteersAlike: true})
	default:
		if rec != nil {
			setRecord(desired, rec.atRest(backendsOf(desired)))
		}
		propose(plan, current, desired, false, "")
	}
}

func onlyRemoves(current, desired *route) bool {
	for key, value := range desired.Annotations {
		if stored, has := current.Annotations[key]; !has || stored != value {
			return false
		}
	}
	return steersAlike(current, desired)
}

// withoutOurEntry adds to a merge patch that our entry goes. The patch's resourceVersion guards the entries that are read here.
func (c client) withoutOurEntry(ctx context.Context, r *route, patch []byte) ([]byte, error) {
	live, err := c.api.Routes(r.Namespace).Get(ctx, r.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var others metav1.PartialObjectMetadata
	if others.ManagedFields = slices.DeleteFunc(live.ManagedFields, isOurs); len(others.ManagedFields) == 0 {
		others.ManagedFields = []metav1.ManagedFieldsEntry{{}} // an empty list would leave them as they are
	}
	entries, err := json.Marshal(others)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergeMergePatches(patch, entries)
}
