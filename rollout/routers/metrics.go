package routers

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

var (
	managedDesc = prometheus.NewDesc("rollouts_edge_objects_managed",
		"Ingresses or Routes that Rollouts steer.", []string{"router"}, nil)
	outOfStepDesc = prometheus.NewDesc("rollouts_edge_objects_out_of_step",
		"Ingresses or Routes that keep a Rollout's weight from being verified.", []string{"router"}, nil)
)

// Collectors returns all metrics of the routers.
func (s *Set) Collectors() []prometheus.Collector {
	return append(core.Collectors(s.List), prometheus.CollectorFunc(s.collect))
}

func (s *Set) collect(out chan<- prometheus.Metric) {
	managed, outOfStep := map[string]int{}, map[string]int{}
	s.mu.Lock()
	for _, mem := range s.rollouts {
		mem.mu.Lock()
		for router, outcome := range mem.observed.Outcomes {
			managed[router] += outcome.Objects
			outOfStep[router] += outcome.OutOfStep
		}
		mem.mu.Unlock()
	}
	s.mu.Unlock()
	for _, router := range s.List {
		out <- prometheus.MustNewConstMetric(managedDesc, prometheus.GaugeValue, float64(managed[router.Type()]), router.Type())
		out <- prometheus.MustNewConstMetric(outOfStepDesc, prometheus.GaugeValue, float64(outOfStep[router.Type()]), router.Type())
	}
}
