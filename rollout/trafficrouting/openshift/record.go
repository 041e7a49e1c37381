package openshift

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const (
	kindRoute = "Route"
	// kindGeneratedFrom keys the Routes of the Ingress of that name.
	kindGeneratedFrom = "RouteOfIngress"
	// kindWaitingAt keys the Routes that wait for a host and path, by a hash of those.
	kindWaitingAt = "RouteWaitingAt"

	recordVersion = 1
)

// record is all that is needed to hand a Route back.
type record struct {
	Version int `json:"version"`
	// Rollout and Instance say who holds the Route.
	Rollout  string `json:"rollout"`
	Instance string `json:"instance,omitempty"`
	// Stable and Canary are the Services in those roles at the last write.
	Stable string `json:"stable"`
	Canary string `json:"canary"`
	// Experiments are the further Services that we added.
	Experiments []string `json:"experiments,omitempty"`
	// Declared is the user's backends, spec.to first. Written is ours, to tell the user's later edits by.
	Declared backends `json:"declared"`
	Written  backends `json:"written"`
	// Annotations holds the user's value, or null, for each annotation that we have set.
	Annotations map[string]*string `json:"annotations,omitempty"`
	// Balance is the value that we gave to the balance annotation.
	Balance string `json:"balance,omitempty"`
	// Returning is when we began to hand a generated Route back.
	Returning *metav1.Time `json:"returning,omitempty"`
}

var errDamaged = errors.New("has an unreadable " + core.RecordKey + " annotation; abort, or set its backends as you want them and remove the annotation")

// recordOf returns the Route's record, or nil if it has none.
func recordOf(r *route) (*record, error) {
	text, ok := r.Annotations[core.RecordKey]
	if !ok {
		return nil, nil
	}
	var rec record
	if json.Unmarshal([]byte(text), &rec) != nil || rec.Version != recordVersion || len(validation.IsDNS1123Subdomain(rec.Rollout)) > 0 || len(rec.Declared) == 0 {
		return nil, cmp.Or(core.CheckRecordVersion(text, recordVersion), errDamaged)
	}
	return &rec, nil
}

// setRecord marks a Route as borrowed, or with nil as its owner's again. The Route must have maps of its own.
func setRecord(r *route, rec *record) {
	if rec == nil {
		delete(r.Annotations, core.RecordKey)
		delete(r.Labels, core.BorrowedLabel)
		return
	}
	encoded, _ := json.Marshal(rec) // strings and numbers always encode
	r.Annotations[core.RecordKey] = string(encoded)
	r.Labels[core.BorrowedLabel] = "true"
}

// editable returns a shallow copy of a cached Route, with maps of its own.
func editable(r *route) *route {
	out := *r
	out.Annotations, out.Labels = map[string]string{}, map[string]string{}
	maps.Copy(out.Annotations, r.Annotations)
	maps.Copy(out.Labels, r.Labels)
	return &out
}

// sourceIngress returns the owner reference of a generated Route, whether or not we have detached it, or nil.
func sourceIngress(r *route) *metav1.OwnerReference {
	_, borrowed := r.Annotations[core.RecordKey]
	for i, owner := range r.OwnerReferences {
		if owner.Kind == core.KindIngress && owner.Controller != nil && (*owner.Controller || borrowed) {
			return &r.OwnerReferences[i]
		}
	}
	return nil
}

// recentHolders has the Rollout of each record that was just read. Every event of a watch asks four times, and most of a Rollout's records are alike.
var recentHolders = lru.New(32)

// holderOf returns the Rollout that a Route's record names, or "" if it has none that can be read.
func holderOf(r *route) string {
	text := r.Annotations[core.RecordKey]
	recent, _ := recentHolders.Get(text)
	holder, known := recent.(string)
	if !known {
		rec, _ := recordOf(r)
		holder = ptr.Deref(rec, record{}).Rollout
		recentHolders.Add(text, holder)
	}
	return holder
}

func routeKeys(r *route) []core.Key {
	var keys []core.Key
	if holder := holderOf(r); holder != "" {
		keys = append(keys, core.Holder(r.Namespace, holder))
	}
	if owner := sourceIngress(r); owner != nil {
		keys = append(keys, core.Key{Namespace: r.Namespace, Kind: kindGeneratedFrom, Name: owner.Name})
	}
	if waits(r) {
		keys = append(keys, placeKey(r))
	}
	return keys
}
