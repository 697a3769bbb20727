package nodeimage

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/gomega"
	"golang.org/x/mod/modfile"

	"probe-conformance/internal/machine/release"
)

// kindFiles is the folder of node files in the kind that go.mod requires.
func kindFiles(t *testing.T) string {
	t.Helper()
	dir, err := goIn(t.Context(), ".", "list", "-m", "-f={{.Dir}}", "sigs.k8s.io/kind")
	if err != nil || !strings.HasSuffix(dir, kindModule) {
		t.Fatalf("kind is in %q (%v), but node files would come from %s", dir, err, kindModule)
	}
	return filepath.Join(dir, "images/base/files")
}

func TestTheSystemFitsKindsFiles(t *testing.T) {
	g, root := NewWithT(t), t.TempDir()
	for _, name := range []string{"usr/lib/cni/ptp", "usr/lib/cni/host-local", "usr/lib/cni/loopback",
		"usr/lib/cni/vlan", "etc/systemd/journald.conf", "etc/systemd/system/timers.target.wants/apt.timer"} {
		path := filepath.Join(root, name)
		g.Expect(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755),
			os.WriteFile(path, []byte("#ReadKMsg=yes\n"), 0o644))).To(Succeed())
	}
	g.Expect(makeNode(root, os.DirFS(kindFiles(t)))).To(Succeed())

	g.Expect(os.ReadFile(filepath.Join(root, "etc/containerd/config.toml"))).To(And(
		ContainSubstring("SystemdCgroup = true"),
		Not(ContainSubstring("BinaryName")),
		ContainSubstring("restrict_oom_score_adj = true"),

		MatchRegexp(sandboxImageSetting.String())))
	g.Expect(os.ReadFile(filepath.Join(root, "etc/systemd/system/containerd.service"))).
		NotTo(MatchRegexp(`(?m)^(Limit|OOM)`))
	g.Expect(os.Stat(filepath.Join(root, "usr/local/bin/entrypoint"))).To(HaveField("Mode()", BeNumerically(">=", 0o700)))
	g.Expect(os.Readlink(filepath.Join(root, "usr/lib/cni"))).To(Equal("/opt/cni/bin"))
	g.Expect(os.ReadDir(filepath.Join(root, "opt/cni/bin"))).To(HaveLen(3))
	g.Expect(os.ReadDir(filepath.Join(root, "etc/systemd/system/timers.target.wants"))).To(BeEmpty())
}

func TestToolModulePinsTheStagingModules(t *testing.T) {
	g := NewWithT(t)
	upstream := "module k8s.io/kubernetes\nreplace (\n\tk8s.io/api => ./staging/src/k8s.io/api\n\tother.test/a => " +
		"other.test/b v1.0.0\n)\n"
	module, err := toolModule([]byte(upstream), release.Version{Minor: 37, Patch: 2}, kubernetesPrograms)
	g.Expect(err).NotTo(HaveOccurred())
	parsed, err := modfile.Parse("go.mod", module, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(parsed.Require).To(ConsistOf(HaveField("Mod.String()", "k8s.io/kubernetes@v1.37.2"),
		HaveField("Mod.Path", "github.com/json-iterator/go")))
	g.Expect(parsed.Replace).To(ConsistOf(HaveField("New.String()", "k8s.io/api@v0.37.2")))
	g.Expect(parsed.Tool).To(HaveLen(len(kubernetesPrograms)))
}

// fakeParts has a kubeadm that lists these images.
func fakeParts(t *testing.T, images string) parts {
	t.Helper()
	g, dir := NewWithT(t), t.TempDir()
	save := func(name string, content []byte) string {
		g.Expect(os.WriteFile(filepath.Join(dir, name), content, 0o700)).To(Succeed())
		return filepath.Join(dir, name)
	}
	archiveOf := func(name, content string) []byte {
		var buffer bytes.Buffer
		archive := tar.NewWriter(&buffer)
		g.Expect(errors.Join(writeFiles(archive, file{name, 0o644, []byte(content)}), archive.Close())).To(Succeed())
		return buffer.Bytes()
	}
	for _, program := range kubernetesPrograms {
		save(program, []byte("#!/bin/sh\necho "+images+" # "+program))
	}
	return parts{
		kubernetes: dir,
		etcd:       save("etcd", []byte("etcd")),
		coreDNS:    save("coredns", []byte("coredns")),
		system: save("system.tar",
			archiveOf("./etc/containerd/config.toml", `SystemdCgroup = true; sandbox_image = "registry.test/pause:2"`)),
		runtime: save("runtime.tar", archiveOf("./usr/bin/catatonit", "pause")),
	}
}

func TestWorkersGetOnlyTheImagesThatTheyRun(t *testing.T) {
	g := NewWithT(t)
	p := fakeParts(t, "registry.test/kube-apiserver:v1 registry.test/kube-proxy:v1 registry.test/pause:1 "+
		"registry.test/etcd:3 registry.test/coredns/coredns:v1")
	var buffer bytes.Buffer
	g.Expect(writeRoot(t.Context(), &buffer, release.Prebuilt, p)).To(Succeed())
	root := filepath.Join(t.TempDir(), "root.tar")
	g.Expect(os.WriteFile(root, buffer.Bytes(), 0o600)).To(Succeed())

	tagsIn := func(name string) (tags []string) {
		content, err := readFromArchive(root, name)
		g.Expect(err).NotTo(HaveOccurred())
		manifest, err := tarball.LoadManifest(func() (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(content)), nil
		})
		g.Expect(err).NotTo(HaveOccurred())
		for _, image := range manifest {
			tags = slices.Concat(tags, image.RepoTags)
		}
		return tags
	}
	g.Expect(tagsIn("kind/images/every-node.tar")).
		To(ConsistOf("registry.test/kube-proxy:v1", "registry.test/pause:1", "registry.test/pause:2"))
	g.Expect(tagsIn("kind/images/control-plane.tar")).
		To(ConsistOf("registry.test/kube-apiserver:v1", "registry.test/etcd:3", "registry.test/coredns/coredns:v1"))
	g.Expect(readFromArchive(root, containerdConfig)).To(ContainSubstring("SystemdCgroup = true"))
	g.Expect(readFromArchive(root, "kind/version")).To(BeEquivalentTo("v1.34.3"))

	buffer.Reset()
	g.Expect(writeRoot(t.Context(), &buffer, release.Version{Minor: 23}, p)).To(Succeed())
	g.Expect(buffer.String()).To(And(ContainSubstring("SystemdCgroup = false"), ContainSubstring("# kube-proxy"),
		Not(ContainSubstring("PRIVATE KEY"))))
}

func TestAnUnknownComponentIsNamed(t *testing.T) {
	_, err := componentImage("kube-novelty", parts{}, nil)
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("kube-novelty")))
}
