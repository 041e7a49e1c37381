package openshift

import "github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"

// proposeHandBack adds the next write from a Route to desired, which has no record. rec may be nil.
// A Route that has our entry in managedFields takes two: its values, and then our record, label and entry.
func proposeHandBack(plan *core.Plan[*route], current, desired *route, rec *record) {
	switch {
	case !core.Managed(current):
		propose(plan, current, desired, false, "")
	case core.OnlyRemoves(current.Annotations, desired.Annotations) && steersAlike(current, desired):
		desired.ManagedFields = nil
		cleanUp(plan, change{Before: current, After: desired, SteersAlike: true})
	default:
		if rec != nil {
			setRecord(desired, rec.atRest(backendsOf(desired)))
		}
		propose(plan, current, desired, false, "")
	}
}
