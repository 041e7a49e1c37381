package main

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/prometheus/client_golang/prometheus"
)

// version is set by the linker in release builds. Otherwise the module's version stands in.
var version string

func versions() (own, engine string) {
	own, engine = version, "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		own = cmp.Or(own, build.Main.Version)
		for _, module := range build.Deps {
			if module.Path == "github.com/argoproj/argo-rollouts" {
				engine = module.Version
			}
		}
	}
	return own, engine
}

func versionLine() string {
	own, engine := versions()
	return fmt.Sprintf("rollouts-edge %s, Argo Rollouts %s", own, engine)
}

func buildInfo() prometheus.Collector {
	own, engine := versions()
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rollouts_edge_build_info", Help: "Always 1. The labels have the version of Rollouts Edge, and that of Argo Rollouts in it.",
		ConstLabels: prometheus.Labels{"version": own, "engine_version": engine},
	}, func() float64 { return 1 })
}
