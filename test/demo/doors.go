package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
)

// A door is a listener on the machine's loopback, opened before the lab leaves for its own network, that leads into the lab.
const doorCount = 5

func openDoors(ctx context.Context) ([]*os.File, error) {
	var doors []*os.File
	for !lab.Inside() && len(doors) < doorCount {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		door, err := listener.(*net.TCPListener).File()
		if err != nil {
			return nil, err
		}
		doors = append(doors, door)
	}
	return doors, nil
}

func serveDoors(ctx context.Context, l *lab.Lab) error {
	const firstDescriptor = 3
	var outside [doorCount]string
	for i, inside := range [doorCount]string{strings.TrimPrefix(l.Config.Host, "https://"), l.Ingress[lab.PublicClass].HTTP, l.Ingress[lab.InternalClass].HTTP, l.Router.HTTP, l.GatewayProxy.HTTP} {
		listener, err := net.FileListener(os.NewFile(uintptr(firstDescriptor+i), "door"))
		if err != nil {
			return err
		}
		outside[i] = listener.Addr().String()
		go forward(ctx, listener, inside)
	}
	kubeconfig := filepath.Join(l.Dir, "kubeconfig-outside")
	if err := lab.WriteKubeconfig(kubeconfig, "https://"+outside[0], l.Config.BearerToken, namespace); err != nil {
		return err
	}
	fmt.Printf(`
The lab is up until Ctrl-C. A pod answers with the tag of its image. In another terminal:

  export KUBECONFIG='%[1]s' PATH='%[2]s/bin:%[2]s/.tools/bin':"$PATH"
  kubectl argo rollouts set image web web=example.com/web:v2
  kubectl get ingresses,routes,httproutes
  rollouts-controller check web
  curl -H 'Host: www.example.com' http://%[3]s/
  curl -H 'Host: internal.example.com' http://%[4]s/
  curl -H 'Host: apps.example.com' http://%[5]s/
  curl -H 'Host: api.example.com' http://%[6]s/
`, kubeconfig, l.Root, outside[1], outside[2], outside[3], outside[4])
	<-ctx.Done()
	return nil
}

func forward(ctx context.Context, door net.Listener, inside string) {
	for {
		visitor, err := door.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = visitor.Close() }()
			host, err := new(net.Dialer).DialContext(ctx, "tcp", inside)
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(host, visitor)
				_ = host.Close()
			}()
			_, _ = io.Copy(visitor, host)
		}()
	}
}
