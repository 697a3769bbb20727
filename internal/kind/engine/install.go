package engine

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"probe-conformance/internal/kind/debian"
	"probe-conformance/internal/report/console"
)

const programsEntry = "engine-" + debian.Suite

// hostPackages come from the host's own release, because the unpacked builds need a newer C library.
var hostPackages = map[string]string{
	"mmdebstrap": "mmdebstrap",
	"iptables":   "iptables",
	"ip":         "iproute2",
	"runc":       "runc",
	"nsenter":    "util-linux",
}

var programs = []string{
	"usr/sbin/dockerd",
	"usr/sbin/docker-proxy",
	"usr/bin/docker",
	"usr/bin/containerd",
	"usr/bin/containerd-shim-runc-v2",
}

func (d *daemon) installed() bool {
	_, err := os.Stat(d.cache.Path(programsEntry))
	return err == nil
}

// install unpacks the engine into the cache. It adds no service to the host.
func (d *daemon) install(ctx context.Context, out *console.Console) error {
	err := debian.Install(ctx, d.cache, hostPackages, func(packages []string) {
		out.Step("Installing with apt: %s", strings.Join(packages, ", "))
	})
	if err != nil {
		return err
	}
	_, err = d.cache.Ensure(ctx, programsEntry, func(folder, scratch string) error {
		defer out.Wait("Unpacking Docker into " + string(d.cache))()
		root := filepath.Join(scratch, "root")
		if err := debian.Unpack(ctx, debian.FilesOnly, root, scratch, "docker.io", "docker-cli", "containerd"); err != nil {
			return err
		}
		if err := os.Mkdir(folder, 0o755); err != nil {
			return err
		}
		for _, program := range programs {
			if err := os.Rename(filepath.Join(root, program), filepath.Join(folder, filepath.Base(program))); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
