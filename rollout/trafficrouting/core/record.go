package core

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
)

// RecordKey is the annotation in which a router notes what it wrote on an object.
const RecordKey = routing.Domain + "/record"

// ErrNewerRecord is about an object whose record is a newer controller's. On every kind it holds the step, and the record
// is never changed. The object gets no share from us, and at weight 0, as in an abort, it loses the share that it has.
var ErrNewerRecord = errors.New("from a newer controller; run that one until the object is put back, since this one can only take the canary's share off")

// CheckRecordVersion returns ErrNewerRecord for the text of a record whose version is above ours, whatever else it has.
// The error's message follows the object's name.
func CheckRecordVersion(text string, ours int) error {
	var envelope struct{ Version int }
	if json.Unmarshal([]byte(text), &envelope) == nil && envelope.Version > ours {
		return fmt.Errorf("has a record of version %d, %w", envelope.Version, ErrNewerRecord)
	}
	return nil
}
