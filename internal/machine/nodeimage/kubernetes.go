package nodeimage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"probe-conformance/internal/machine/process"
	"probe-conformance/internal/machine/release"
)

const apiServer = "kube-apiserver"

var (
	// nodePrograms run on the node itself, and podPrograms from images.
	nodePrograms       = []string{"kubeadm", "kubectl", "kubelet"}
	podPrograms        = []string{apiServer, "kube-controller-manager", "kube-proxy", "kube-scheduler"}
	kubernetesPrograms = slices.Concat(nodePrograms, podPrograms)
)

// kubernetes returns a folder with the release's programs.
func (b Builder) kubernetes(ctx context.Context, version release.Version) (string, error) {
	return b.Cache.Ensure(ctx, "kubernetes-"+version.String(), func(out, scratch string) error {
		if err := os.Mkdir(out, 0o755); err != nil {
			return err
		}
		notOnConda := b.fetchKubernetes(ctx, version, out, scratch)
		if notOnConda == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		source, err := downloadModule(ctx, scratch, "k8s.io/kubernetes@"+version.Tag())
		if err != nil {
			return fmt.Errorf("no release %s of Kubernetes was found (%w, and Go says %.200q): check the version, or "+
				"give only its minor, 1.%d",
				version, notOnConda, err.Error(), version.Minor)
		}
		programs, err := b.programsToCompile(ctx, version, source, out, scratch)
		if err != nil {
			return err
		}
		b.Progress.Step("Kubernetes %s comes from its Go module, which takes up to 35 CPU-minutes once, because %v",
			version, notOnConda)
		defer b.Progress.Wait("Compiling Kubernetes " + version.String())()
		if err := compileKubernetes(ctx, version, programs, source, out, scratch); err != nil {
			return fmt.Errorf("compiling Kubernetes %s: %w", version, err)
		}
		return nil
	})
}

// fetchKubernetes takes conda-forge's build, or says why not.
func (b Builder) fetchKubernetes(ctx context.Context, version release.Version, out, scratch string) error {
	clients := []string{"micromamba", "conda"}
	found := slices.IndexFunc(clients, func(client string) bool { _, err := exec.LookPath(client); return err == nil })
	if found < 0 {
		return errors.New("neither micromamba nor conda is on PATH")
	}
	defer b.Progress.Wait("Asking conda-forge for Kubernetes " + version.String())()
	prefix := filepath.Join(scratch, "conda")
	argv := []string{clients[found], "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels",
		"--channel", "conda-forge"}
	for _, part := range []string{"server", "node", "client"} {
		argv = append(argv, fmt.Sprintf("kubernetes-%s==%s", part, version))
	}
	if err := process.Run(ctx, argv...); err != nil {
		return fmt.Errorf("%s could not get it from conda-forge", clients[found])
	}
	for _, program := range kubernetesPrograms {
		if err := os.Rename(filepath.Join(prefix, "bin", program), filepath.Join(out, program)); err != nil {
			return fmt.Errorf("conda-forge's build has no %s", program)
		}
	}
	b.Progress.Step("Kubernetes %s comes from conda-forge", version)
	return nil
}

// programsToCompile leaves out the API server of an old release, whose module lacks generated code that it needs.
// That one is fetched instead, from conda-forge's build of another patch of the same minor.
func (b Builder) programsToCompile(
	ctx context.Context, version release.Version, source, out, scratch string,
) ([]string, error) {
	if _, err := os.Stat(filepath.Join(source, "pkg/generated/openapi/zz_generated.openapi.go")); err == nil {
		return kubernetesPrograms, nil
	}
	other, err := release.Parse(fmt.Sprint("1.", version.Minor))
	if err == nil {
		err = b.fetchKubernetes(ctx, other, out, scratch)
	}
	if err != nil {
		return nil, fmt.Errorf("the API server of Kubernetes %s cannot be compiled, and no prebuilt one was found "+
			"(%w): install micromamba, or give an image of the release with --node-image", version, err)
	}
	b.Progress.Step("The API server of %s cannot be compiled, so its clusters get that of %s", version, other)
	return slices.DeleteFunc(slices.Clone(kubernetesPrograms), func(name string) bool { return name == apiServer }), nil
}

func compileKubernetes(
	ctx context.Context, version release.Version, programs []string, source, out, scratch string,
) error {
	upstream, err := os.ReadFile(filepath.Join(source, "go.mod"))
	if err != nil {
		return err
	}
	module, err := toolModule(upstream, version, programs)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(scratch, "go.mod"), module, 0o644); err != nil {
		return err
	}
	if _, err := goIn(ctx, scratch, "mod", "tidy"); err != nil {
		return err
	}
	flags := "-ldflags=-s -w"
	for _, holder := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]d", holder,
			version.Tag(), version.Minor)
	}
	_, err = goIn(ctx, scratch, "build", "-buildvcs=false", "-gcflags=all=-dwarf=false", flags, "-o", out+"/", "tool")
	return err
}

// toolModule returns a go.mod that has the release's programs as tools. Kubernetes finds its staging modules by
// relative paths, which work only in its own tree, so each is replaced by its published version.
func toolModule(upstream []byte, version release.Version, programs []string) ([]byte, error) {
	parsed, err := modfile.Parse("go.mod", upstream, nil)
	if err != nil {
		return nil, err
	}
	module := fmt.Appendf(nil, "module kubernetes\n\ngo 1.24.0\n\nrequire k8s.io/kubernetes %s\n\n", version.Tag())
	// Releases before 1.23 name an older version of this library, which crashes when today's Go compiles it.
	module = append(module, "require github.com/json-iterator/go v1.1.12\n"...)
	for _, program := range programs {
		module = fmt.Appendf(module, "tool k8s.io/kubernetes/cmd/%s\n", program)
	}
	for _, replace := range parsed.Replace {
		if strings.HasPrefix(replace.New.Path, "./staging/") {
			module = fmt.Appendf(module, "replace %[1]s => %[1]s v0.%[2]d.%[3]d\n", replace.Old.Path, version.Minor,
				version.Patch)
		}
	}
	return module, nil
}
