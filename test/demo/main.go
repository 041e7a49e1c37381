// Command demo runs examples/demo.yaml in the lab: three releases with measured traffic, or with -stay, whatever a person tries.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
)

const namespace = "default"

func main() {
	stay := flag.Bool("stay", false, "leave the cluster up until interrupted")
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background(), *stay); err != nil {
		log.Fatal("FAILED: ", err)
	}
}

func run(ctx context.Context, stay bool) error {
	var doors []*os.File
	name := "demo"
	if stay {
		var err error
		if doors, err = openDoors(ctx); err != nil {
			return err
		}
		name = "lab"
	}
	if err := lab.Isolate(doors...); err != nil {
		return err
	}
	l, err := lab.Start(ctx, lab.Options{Name: name, Progress: say, Replicas: 2, Reloads: lab.RealReloads})
	if err != nil {
		return err
	}
	defer l.Stop()
	say("starting the controller with --proxy for two replicas of each proxy, and applying examples/demo.yaml")
	example, err := os.ReadFile(filepath.Join(l.Root, "examples", "demo.yaml"))
	if err != nil {
		return err
	}
	_, startErr := l.StartController(lab.ControllerOptions{Args: l.ProxyFlags()})
	_, secretErr := l.IssueCertificate(ctx, namespace, "web-tls", "www.example.com", "internal.example.com", "shop.example.com")
	if err := errors.Join(startErr, secretErr, l.Apply(ctx, namespace, example)); err != nil {
		return err
	}
	if stay {
		return serveDoors(ctx, l)
	}
	return newShow(l).run(ctx)
}

var start = time.Now()

func say(stage string) { fmt.Printf("==> [%3.0f s] %s\n", time.Since(start).Seconds(), stage) }
