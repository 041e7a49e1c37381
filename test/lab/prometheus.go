package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// Prometheus is a real one, which scrapes every second.
type Prometheus struct {
	URL string
	api promv1.API
}

// MetricsTarget returns the address at which a Prometheus scrapes the controller.
func (c *Controller) MetricsTarget() string {
	return strings.TrimSuffix(strings.TrimPrefix(c.metrics, "http://"), "/metrics")
}

// MetricsTargets returns the addresses at which a Prometheus scrapes a fleet of Traefiks.
func (f *Fleet) MetricsTargets() (targets []string) {
	for _, replica := range f.Replicas {
		targets = append(targets, replica.metrics())
	}
	return targets
}

func (p Proxy) metrics() string {
	host, _, _ := net.SplitHostPort(p.HTTP) // the lab made it
	return net.JoinHostPort(host, metricsPort)
}

// StartPrometheus runs one until ctx ends or the lab stops, and returns once it has scraped every target.
func (l *Lab) StartPrometheus(ctx context.Context, targets ...string) (*Prometheus, error) {
	port := nextPort()
	dir, address := filepath.Join(l.Dir, "prometheus-"+port), "127.0.0.1:"+port
	config := filepath.Join(dir, "config.yaml")
	list, listErr := json.Marshal(targets)
	client, clientErr := api.NewClient(api.Config{Address: "http://" + address})
	err := errors.Join(listErr, clientErr, os.MkdirAll(dir, 0o750), os.WriteFile(config,
		fmt.Appendf(nil, "{global: {scrape_interval: 1s}, scrape_configs: [{job_name: lab, static_configs: [{targets: %s}]}]}", list), 0o600))
	if err != nil {
		return nil, err
	}
	process, err := l.start("prometheus", l.command(l.ctx, "prometheus", "--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+address))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, process.Kill)
	p := &Prometheus{"http://" + address, promv1.NewAPI(client)}
	return p, Await(ctx, startTimeout, func() error {
		if up, err := p.Query(ctx, "up == 1"); err != nil || len(up) < len(targets) {
			return errors.Join(err, fmt.Errorf("%d of %d targets were scraped", len(up), len(targets)))
		}
		return nil
	})
}

// Query evaluates an expression now.
func (p *Prometheus) Query(ctx context.Context, expression string) (model.Vector, error) {
	value, _, err := p.api.Query(ctx, expression, time.Time{})
	vector, _ := value.(model.Vector)
	return vector, err
}
