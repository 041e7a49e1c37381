package gateway

import (
	"maps"
	"slices"
)

// restored returns an editable route as its user last declared it, with no record.
func restored(live *route, rec record) *route {
	out := editable(live)
	setRecord(out, record{})
	for key, value := range rec.Labels {
		if delete(out.Labels, key); value != nil {
			out.Labels[key] = *value
		}
	}
	out.Spec.Rules = slices.DeleteFunc(out.Spec.Rules, func(each rule) bool {
		return namedByUs(each) || each.Name == "" && len(rec.Added) > 0 && slices.Contains(rec.Added, unnamedPrint(each))
	})
	for i, entry := range rec.entriesFor(out.Spec.Rules) {
		out.Spec.Rules[i].Backends = entry.undo(out.Spec.Rules[i].Backends, slices.Collect(maps.Values(rec.Loans)))
	}
	return out
}

// entriesFor finds each changed rule by its matches. One that was since given other matches, or copied, is known by our backends on it.
func (rec record) entriesFor(rules []rule) map[int]changedRule {
	entries, unclaimed, unknown := map[int]changedRule{}, slices.Clone(rec.Changed), []int{}
	for i := 0; i < len(rules) && len(rec.Changed) > 0; i++ {
		matches := fingerprint(rules[i].Matches)
		if at := slices.IndexFunc(unclaimed, func(entry changedRule) bool {
			return entry.Matches == matches && slices.ContainsFunc(rules[i].Backends, func(b backend) bool { return named(entry.Written, string(b.Name)) })
		}); at >= 0 {
			entries[i] = unclaimed[at]
			unclaimed = slices.Delete(unclaimed, at, at+1)
		} else if !slices.Contains(rec.Unchanged, matches) {
			unknown = append(unknown, i)
		}
	}
	for _, i := range unknown {
		live := weightedOf(rules[i].Backends)
		if at := slices.IndexFunc(rec.Changed, func(entry changedRule) bool { return slices.Equal(entry.Written, live) }); at >= 0 {
			entries[i] = rec.Changed[at]
		} else if at := slices.IndexFunc(unclaimed, func(entry changedRule) bool {
			return entry.appends() && sameNames(entry.Written, live) && live[len(live)-1].Weight > 0
		}); at >= 0 {
			entries[i] = unclaimed[at]
		}
	}
	return entries
}

func named(list []weighted, name string) bool {
	return slices.ContainsFunc(list, func(b weighted) bool { return b.Name == name })
}

func sameNames(a, b []weighted) bool {
	return slices.EqualFunc(a, b, func(x, y weighted) bool { return x.Name == y.Name })
}

func (c changedRule) appends() bool { return len(c.Written) > len(c.Declared) }

// undo returns the backends that the user last asked for. An edit that only moves weight among a Rollout's own Services is drift.
// Any other is a new declaration, from which what is left of our split is taken out.
func (c changedRule) undo(live []backend, loans []loan) []backend {
	if slices.Equal(weightedOf(live), c.Declared) {
		return live
	}
	if c.onlyDrifted(live, loans) {
		for i, declared := range c.Declared {
			live[i] = live[i].withService(declared.Name).withWeight(declared.Weight)
		}
		return live[:len(c.Declared)]
	}
	for _, l := range loans {
		for _, service := range l.others() {
			switch weight := weightOf(live, service); {
			case weight == 0:
			case named(c.Written[len(c.Declared):], service):
				live = foldAway(live, service, l.Stable)
			case slices.Contains(c.Written, weighted{service, weight}):
				live = fold(live, service, l.Stable)
			}
		}
	}
	return live
}

func (c changedRule) onlyDrifted(live []backend, loans []loan) bool {
	if !sameNames(c.Written, weightedOf(live)) {
		return false
	}
	var stable, others []string
	for _, l := range loans {
		stable, others = append(stable, l.Stable), append(others, l.others()...)
	}
	edited := false
	for i, b := range live {
		if b.weight() == c.Written[i].Weight {
			continue
		}
		if edited = true; !slices.ContainsFunc(slices.Concat(stable, others), b.leadsTo) {
			return false
		}
	}
	// With the declared backends and nothing on the canary, it is a manifest with a new weight for stable.
	return !edited || c.appends() || weightOf(live, others...) > 0
}
