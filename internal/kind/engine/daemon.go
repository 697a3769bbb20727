package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/wait"

	"probe-conformance/internal/kind/cache"
	"probe-conformance/internal/kind/process"
)

const (
	// controlLock is held while a run joins or leaves, so that none joins an engine that is stopping.
	controlLock = "engine-control"
	// usersLock is shared by the runs that use the engine. The kernel releases a killed run's share.
	usersLock = "engine-users"

	daemonPatience = time.Minute
	daemonPoll     = 50 * time.Millisecond
)

// daemon is the private dockerd of one cache folder.
type daemon struct {
	cache cache.Dir
	// state holds the sockets. It is outside the cache because a socket's path must be short.
	state string
	users *flock.Flock
	pid   int
}

func newDaemon(dir cache.Dir) *daemon {
	digest := sha256.Sum256([]byte(dir))
	return &daemon{cache: dir, state: fmt.Sprintf("/run/probe-conformance-%x", digest[:4]), users: dir.Flock(usersLock)}
}

func (d *daemon) address() string          { return "unix://" + filepath.Join(d.state, "docker.sock") }
func (d *daemon) pidFile() string          { return filepath.Join(d.state, "docker.pid") }
func (d *daemon) networkNamespace() string { return fmt.Sprintf("/proc/%d/ns/net", d.pid) }

// The client gets an empty configuration folder, so the user's contexts and proxies do not apply.
func (d *daemon) cli() []string {
	return []string{d.cache.Path(programsEntry, "docker"), "--config=" + d.state, "--host=" + d.address()}
}

func (d *daemon) env() []string {
	return []string{
		"PATH=" + d.cache.Path(programsEntry) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"DOCKER_HOST=" + d.address(), "DOCKER_CONFIG=" + d.state, "DOCKER_CONTEXT=", "DOCKER_TLS_VERIFY=",
		"HTTP_PROXY=", "HTTPS_PROXY=", "http_proxy=", "https_proxy=",
	}
}

// join registers this run as a user, and starts the daemon if it is not running.
func (d *daemon) join(ctx context.Context) error {
	unlock, err := d.cache.Lock(ctx, controlLock)
	if err != nil {
		return err
	}
	defer unlock()
	if !d.findProcess() {
		if err := d.start(); err != nil {
			return errors.Join(err, d.stop())
		}
	}
	return d.users.RLock()
}

// leave stops the daemon if this run was its last user and no cluster remains.
func (d *daemon) leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*daemonPatience)
	defer cancel()
	unlock, err := d.cache.Lock(ctx, controlLock)
	if err != nil {
		return errors.Join(err, d.users.Unlock())
	}
	defer unlock()
	if err := d.users.Unlock(); err != nil {
		return err
	}
	if last, err := d.users.TryLock(); !last {
		return err
	}
	defer func() { _ = d.users.Unlock() }()
	if d.alive() {
		if containers, err := d.containers(ctx); err != nil || containers != "" {
			return err
		}
	}
	return d.stop()
}

func (d *daemon) containers(ctx context.Context) (string, error) {
	return process.Output(process.Command(ctx, slices.Concat(d.cli(), []string{"ps", "--all", "--quiet"})...))
}

func (d *daemon) findProcess() bool {
	content, _ := os.ReadFile(d.pidFile()) // No file, no process.
	d.pid, _ = strconv.Atoi(string(bytes.TrimSpace(content)))
	return d.alive()
}

// alive also checks what the process is, since its ID may have been reused.
func (d *daemon) alive() bool {
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", d.pid))
	return err == nil && bytes.Contains(commandLine, []byte("--pidfile="+d.pidFile()))
}

// start cannot be cancelled: it is brief, and a dockerd that is stopped half way leaves its containerd behind.
func (d *daemon) start() error {
	config := filepath.Join(d.state, "daemon.json")
	if err := errors.Join(os.RemoveAll(d.state), os.MkdirAll(d.state, 0o700), os.WriteFile(config, []byte("{}"), 0o600)); err != nil {
		return err
	}
	log, err := os.Create(d.cache.Path("engine.log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd, err := isolated(d.cache.Path(programsEntry, "dockerd"),
		"--pidfile="+d.pidFile(), "--host="+d.address(), "--config-file="+config,
		"--data-root="+d.cache.Path("engine-data"), "--exec-root="+filepath.Join(d.state, "exec"),
		// Names from outside the clusters then fail at once, instead of timing out.
		"--dns=127.0.0.1")
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, d.env()...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("root may not create namespaces here (%w): use a host that allows it, or one with Docker or Podman", err)
	}
	d.pid = cmd.Process.Pid

	ctx, exited := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait() // Its log has the cause.
		exited()
	}()
	err = wait.PollUntilContextTimeout(ctx, daemonPoll, daemonPatience, false, func(ctx context.Context) (bool, error) {
		_, err := d.containers(ctx)
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("dockerd did not start: %s says why", log.Name())
	}
	return nil
}

func (d *daemon) stop() error {
	if d.alive() {
		if err := syscall.Kill(d.pid, syscall.SIGTERM); err != nil {
			return fmt.Errorf("stopping the private engine: %w", err)
		}
		err := wait.PollUntilContextTimeout(context.Background(), daemonPoll, daemonPatience, true,
			func(context.Context) (bool, error) { return !d.alive(), nil })
		if err != nil {
			return fmt.Errorf("the private engine did not stop: end process %d yourself", d.pid)
		}
	}
	return os.RemoveAll(d.state)
}
