package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
)

// Process is a program that the lab started.
type Process struct {
	// Log is the file that holds its output.
	Log  string
	cmd  *exec.Cmd
	done chan struct{}
}

// The lab's network is its own, so any port below the ephemeral range is free.
var lastPort atomic.Int32

func nextPort() string { return strconv.Itoa(20000 + int(lastPort.Add(1))) }

func nextAddress() string { return "127.0.0.1:" + nextPort() }

// Program returns the path of a program that `make tools` installed or `make build` built.
func (l *Lab) Program(name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	for _, dir := range []string{"bin", ".tools/bin"} {
		path := filepath.Join(l.Root, dir, name)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed; run `make tools build`", name)
}

func (l *Lab) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	path, err := l.Program(program)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+l.Kubeconfig, "HOME="+l.Dir)
	cmd.Dir = l.Dir
	if err != nil {
		cmd.Err = err
	}
	return cmd
}

// Run runs a program to its end against the lab, as the administrator, and returns its output.
func (l *Lab) Run(ctx context.Context, program string, args ...string) (string, error) {
	out, err := l.command(ctx, program, args...).CombinedOutput()
	if err != nil {
		return string(out), fmt.Errorf("%s %q: %w: %s", program, args, err, out)
	}
	return string(out), nil
}

// start runs a command until the lab stops, and appends its output to NAME.log.
func (l *Lab) start(name string, cmd *exec.Cmd) (*Process, error) {
	p := &Process{Log: filepath.Join(l.Dir, name+".log"), cmd: cmd, done: make(chan struct{})}
	output, err := os.OpenFile(p.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()
	cmd.Stdout, cmd.Stderr = output, output
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true // so that Kill reaches its plugins too
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	l.running.Go(func() {
		_ = cmd.Wait() // it is killed, as a rule
		close(p.done)
	})
	return p, nil
}

// Kill ends the process as kill -9 does, and waits for that.
func (p *Process) Kill() {
	if !p.Exited() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
	}
	<-p.done
}

// Freeze stops the process, as a paused machine would, until the returned function is called.
func (p *Process) Freeze() (thaw func()) {
	_ = p.cmd.Process.Signal(syscall.SIGSTOP) // it may have ended
	return func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// PID is the process's ID in the lab's namespace.
func (p *Process) PID() int { return p.cmd.Process.Pid }
