package core

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
)

// Object is a pointer to an entry point, such as an Ingress.
type Object interface {
	comparable
	metav1.Object
	runtime.Object
}

// Effect is what a finding does to the release.
type Effect int

const (
	// Advise warns, and lets steps pass.
	Advise Effect = iota
	// Hold warns, and holds the step.
	Hold
	// Wait holds the step without a warning, for something that settles by itself.
	Wait
)

// Reasons of findings that several routers make. They are the reasons of Warning events.
const (
	ReasonMissing        = "RoutingObjectMissing"
	ReasonRefused        = "RoutingObjectRefused"
	ReasonCanaryPort     = "CanaryPortMissing"
	ReasonServiceDiffers = "CanaryServiceDiffers"
	ReasonReverted       = "RoutingReverted"
	ReasonFailed         = "TrafficRoutingError"
)

// Finding is something that the user should know about an entry point.
type Finding struct {
	Effect Effect
	Reason string
	// Kind and Object name the Ingress or Route. Object is empty when the finding is about no single one.
	Kind, Object string
	// Message names the object and the remedy.
	Message string
	// Field, when set, makes the finding an InvalidSpec until the Rollout has a stable revision.
	Field *field.Path
	// Unaccepted marks a Wait for a proxy's controller to accept the object, whoever changed it last.
	Unaccepted bool
}

// Missing is the finding for a named object that does not exist.
func Missing(kind string, ref routing.Ref) Finding {
	return Finding{Effect: Hold, Reason: ReasonMissing, Kind: kind, Object: ref.Name, Field: ref.Field,
		Message: fmt.Sprintf("%s %q does not exist in the Rollout's namespace; create it, or take it off the list", kind, ref.Name)}
}

// Refused is the finding for an object that the router will not touch.
func Refused(kind string, ref routing.Ref, why string) Finding {
	return Finding{Effect: Hold, Reason: ReasonRefused, Kind: kind, Object: ref.Name, Field: ref.Field, Message: fmt.Sprintf("%s %q %s", kind, ref.Name, why)}
}

// TooMany is the finding for a Rollout that reaches more objects than the limit.
func TooMany(kinds string, count int, path *field.Path) Finding {
	return Finding{Effect: Hold, Reason: ReasonRefused, Field: path, Message: fmt.Sprintf(
		"the Rollout reaches %d %s, and the limit is %d; narrow the selection, or divide it among Rollouts", count, kinds, routing.MaxObjects)}
}

// Change is one write: a create without Before, a delete without After, or else a patch.
type Change[T Object] struct {
	Before, After T
	// Intent identifies the state that is asked for. Writing the same intent
	// twice is a repair, and repairs back off. Leave it empty for a write that must never wait.
	Intent string
	// Cleanup marks a write that moves no traffic, so no step waits for it, and it waits for those that do.
	Cleanup bool
	// SteersAlike marks a patch that leaves all that steers traffic as it is. If admission undoes it, the object counts as in step.
	SteersAlike bool
	// Source names the object that holds the values which the cache withholds from After.
	Source string
}

// Subject returns the object that the change is about.
func (c Change[T]) Subject() T {
	if isNil(c.After) {
		return c.Before
	}
	return c.After
}

func isNil[T Object](object T) bool {
	var none T
	return object == none
}

// Plan is all that stands between the cached objects and a target.
type Plan[T Object] struct {
	// Kind is the kind of T.
	Kind     string
	Changes  []Change[T]
	Findings []Finding
	// Objects counts the entry points that the Rollout steers.
	Objects int
	// RetryAfter asks for another plan, when time alone will change it.
	RetryAfter time.Duration
	ServedBy   ServedBy
	// Unread is whether there may be objects that could not be read, so that their traffic is not known.
	Unread bool
}

// Note adds a finding, about an object of the plan's kind, that never makes the spec invalid.
func (p *Plan[T]) Note(effect Effect, reason, object, message string) {
	p.Findings = append(p.Findings, Finding{Effect: effect, Reason: reason, Kind: p.Kind, Object: object, Message: message})
}

// Preview returns the plan's findings and writes, with the given entries.
func (p *Plan[T]) Preview(entries []Entry) Preview {
	out := Preview{Findings: p.Findings, Entries: entries}
	for _, change := range p.Changes {
		if !isNil(change.After) {
			out.Writes = append(out.Writes, change.After)
		}
	}
	return out
}

// Intent fingerprints the annotations and spec that a change asks for.
func Intent[S any](annotations map[string]string, spec S) string {
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	_, _ = encoder.Encode(annotations), encoder.Encode(spec) // API types always encode
	return string(sum.Sum(nil)[:12])
}

// Some joins the first few items, and counts the rest.
func Some(items []string, limit int, separator string) string {
	if len(items) <= limit {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:limit], separator), separator, len(items)-limit)
}
