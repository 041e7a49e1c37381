package routers

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollouts-edge/rollouts-edge/internal/report"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Collectors returns all metrics of the routers.
func (s *Set) Collectors() []prometheus.Collector {
	return append(core.Collectors(s.List), report.Collector{Routers: s.List, Rollouts: s.measure})
}

func (s *Set) measure() (rollouts []report.Rollout) {
	s.mu.Lock()
	all := maps.Clone(s.rollouts)
	s.mu.Unlock()
	for name, mem := range all {
		if ro := s.Cached(name); ro != nil {
			known, _ := mem.read(ro.UID)
			rollouts = append(rollouts, report.Rollout{Name: name, Outcomes: known.observed.Outcomes, Progress: known.progress})
		}
	}
	return rollouts
}
