package gateway

import (
	"cmp"
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const (
	recordVersion = 1
	// maxLoans is the most Rollouts in one record: a pair of Services for each two backends that a route can have.
	// Each name costs calls to the API server, and anyone who may edit a route can write a record.
	maxLoans = maxRules * maxBackends / 2
)

// record is all that is needed to hand a route back, and to write it again for each Rollout that shares it.
type record struct {
	Version int `json:"version"`
	// Loans are by the Rollout's name.
	Loans map[string]loan `json:"rollouts"`
	// Changed has the user's rules whose backends we changed.
	Changed []changedRule `json:"rules,omitempty"`
	// Unchanged has the fingerprint of the matches of each of the others.
	Unchanged []string `json:"unchanged,omitempty"`
	// Added has the fingerprint of each header rule, since an older API drops a rule's name.
	Added []string `json:"added,omitempty"`
	// Labels holds the user's value, or null, for each label that we have set.
	Labels map[string]*string `json:"labels,omitempty"`
}

// changedRule has the user's backends of a rule, and ours, to tell the user's later edits by.
type changedRule struct {
	// Matches is the fingerprint of the rule's matches.
	Matches  string     `json:"matches"`
	Declared []weighted `json:"declared"`
	Written  []weighted `json:"written"`
}

type weighted struct {
	Name   string `json:"name"`
	Weight int32  `json:"weight"`
}

func weightedOf(backends []backend) []weighted {
	out := make([]weighted, len(backends))
	for i, b := range backends {
		out[i] = weighted{string(b.Name), b.weight()}
	}
	return out
}

var errDamaged = errors.New("the record cannot be read")

// readRecord is what came of reading an annotation's text.
type readRecord struct {
	text string
	rec  record
	err  error
}

// readOnce saves each plan and each index from decoding a cached route's record again.
func readOnce(r *route) {
	rec, err := recordOf(r)
	r.read = readRecord{r.Annotations[core.RecordKey], rec, err}
}

// recordOf returns a route's record, which is empty if there is none or with an error. Callers must not change it.
func recordOf(r *route) (record, error) {
	text, ok := r.Annotations[core.RecordKey]
	if !ok {
		return record{}, nil
	}
	if text != "" && text == r.read.text {
		return r.read.rec, r.read.err
	}
	var rec record
	if json.Unmarshal([]byte(text), &rec) != nil || !rec.sound() {
		return record{}, cmp.Or(core.CheckRecordVersion(text, recordVersion), errDamaged)
	}
	return rec, nil
}

func (rec record) sound() bool {
	if len(rec.Loans) > maxLoans {
		return false
	}
	for rollout, l := range rec.Loans {
		if len(l.Shares) > 0 && l.Total < 1 || len(validation.IsDNS1123Subdomain(rollout)) > 0 {
			return false
		}
	}
	for _, each := range rec.Changed {
		if len(each.Declared) > len(each.Written) {
			return false
		}
	}
	return rec.Version == recordVersion && len(rec.Loans) > 0
}

// setRecord marks an editable route as borrowed, or with no loans as its owner's again.
func setRecord(r *route, rec record) {
	if len(rec.Loans) == 0 {
		delete(r.Annotations, core.RecordKey)
		delete(r.Labels, core.BorrowedLabel)
		return
	}
	rec.Version = recordVersion
	r.Annotations[core.RecordKey], r.Labels[core.BorrowedLabel] = string(encode(rec)), "true"
}

func holders(r *route) (keys []core.Key) {
	rec, _ := recordOf(r)
	for rollout := range rec.Loans {
		keys = append(keys, core.Holder(r.Namespace, rollout))
	}
	return keys
}
