// Package node builds a kind node image with no registry: from Debian's packages, the node files
// in kind's Go module, and Kubernetes from conda-forge or from source.
package node

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sync/errgroup"

	"probe-conformance/internal/cache"
	"probe-conformance/internal/debian"
	"probe-conformance/internal/engine"
	"probe-conformance/internal/process"
	"probe-conformance/internal/progress"
	"probe-conformance/internal/release"
)

// BuiltLabel marks the images of this package. They have no CNI manifest, and use the cgroupfs driver.
const BuiltLabel = "probe-conformance.invalid/built"

// revision is part of every cache key. Raise it when a change to this package's code alters an image.
const revision = 4

//go:embed files programs
var embedded embed.FS

// Builder makes node images in an engine.
type Builder struct {
	Cache    cache.Dir
	Engine   *engine.Engine
	Progress progress.Reporter
}

// Name is the name of the release's image. It changes with the recipe.
func Name(version release.Version) string {
	return fmt.Sprintf("probe-conformance.invalid/node:%s-%s", version.Tag(), fingerprint(recipe(), "files/*", "programs/*"))
}

func recipe() string { return fmt.Sprint(revision, kindModule, debian.Suite) }

// fingerprint hashes a text and the embedded files that match the patterns.
func fingerprint(text string, patterns ...string) string {
	hash := sha256.New()
	hash.Write([]byte(text))
	for _, pattern := range patterns {
		names, _ := fs.Glob(embedded, pattern) // The patterns are well formed.
		for _, name := range names {
			hash.Write(embeddedFile(name))
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:4])
}

func embeddedFile(name string) []byte {
	content, err := embedded.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return content
}

// CheckHost says why no image can be built here, if none can.
func CheckHost() error {
	if err := debian.CheckHost(); err != nil {
		return err
	}
	if _, err := exec.LookPath("go"); err != nil {
		return errors.New("no Go toolchain is on PATH")
	}
	return nil
}

// parts are the paths of what an image is assembled from.
type parts struct {
	system, runtime, kubernetes, etcd, coreDNS string
}

// Build makes the release's image, unless the engine has it, and returns its name.
func (b Builder) Build(ctx context.Context, version release.Version) (string, error) {
	unlock, err := b.Cache.Lock(ctx, "node-"+version.String())
	if err != nil {
		return "", err
	}
	defer unlock()
	image := Name(version)
	if b.Engine.HasImage(ctx, image) {
		return image, nil
	}
	gathered, err := b.gather(ctx, version)
	if err != nil {
		return "", err
	}
	defer b.Progress.Wait("Assembling the node image")()
	return image, b.load(ctx, image, func(w io.Writer) error { return writeRoot(ctx, w, version, gathered) })
}

// gather overlaps the downloads with the compiles.
func (b Builder) gather(ctx context.Context, version release.Version) (parts, error) {
	var p parts
	err := debian.Install(ctx, b.Cache, map[string]string{"mmdebstrap": "mmdebstrap"}, func(packages []string) {
		b.Progress.Step("Installing with apt: %s", strings.Join(packages, ", "))
	})
	if err != nil {
		return p, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { p.kubernetes, err = b.kubernetes(ctx, version); return err })
	group.Go(func() (err error) { p.system, err = b.system(ctx); return err })
	group.Go(func() (err error) { p.runtime, err = b.runtime(ctx); return err })
	group.Go(func() (err error) {
		// One after the other, so that the second reuses the packages that they share.
		if p.etcd, err = b.program(ctx, "etcd"); err == nil {
			p.coreDNS, err = b.program(ctx, "coredns")
		}
		return err
	})
	err = group.Wait()
	return p, err
}

// load streams a root filesystem into the engine.
func (b Builder) load(ctx context.Context, image string, write func(io.Writer) error) error {
	args := []string{"import"}
	for _, setting := range []string{
		"ENV container=docker",
		"ENV PATH=" + searchPath,
		// Pods change the mount table all the time, and systemd would read it five times a second.
		"ENV SYSTEMD_DEFAULT_MOUNT_RATE_LIMIT_BURST=1",
		`ENTRYPOINT ["/usr/local/bin/entrypoint", "/sbin/init"]`,
		"STOPSIGNAL SIGRTMIN+3",
		"LABEL " + BuiltLabel + "=true",
	} {
		args = append(args, "--change", setting)
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	cmd := b.Engine.Command(ctx, append(args, "-", image)...)
	cmd.Stdin = reader
	loaded := make(chan error, 1)
	go func() {
		_, err := process.Output(cmd)
		loaded <- errors.Join(err, reader.Close())
	}()
	if err := write(writer); err != nil {
		// The client must die before it sees the end of its input, or it would tag half an image.
		abort()
		return errors.Join(err, <-loaded, writer.Close())
	}
	return errors.Join(writer.Close(), <-loaded)
}
