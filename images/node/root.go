package node

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"k8s.io/client-go/util/cert"

	"probe-conformance/internal/release"
)

// file is one entry of a tar archive.
type file struct {
	name    string
	mode    int64
	content []byte
}

// writeRoot writes the node's whole filesystem as one tar archive.
func writeRoot(ctx context.Context, w io.Writer, version release.Version, p parts) error {
	archive := tar.NewWriter(w)
	err := walkArchive(p.system, func(header *tar.Header, content io.Reader) error {
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	})
	if err != nil {
		return err
	}
	for name, source := range p.programs() {
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		if err := writeFiles(archive, file{name, 0o755, content}); err != nil {
			return err
		}
	}
	images, err := imageArchives(ctx, version, p)
	if err != nil {
		return fmt.Errorf("making the control plane's images: %w", err)
	}
	// Each kubelet would spend half a second on making its own, which nothing verifies either.
	certificate, key, err := cert.GenerateSelfSignedCertKey("kubelet", nil, nil)
	if err != nil {
		return fmt.Errorf("making the kubelets' serving certificate: %w", err)
	}
	err = writeFiles(archive, append(images,
		file{"var/lib/kubelet/pki/kubelet.crt", 0o644, certificate},
		file{"var/lib/kubelet/pki/kubelet.key", 0o600, key},
		file{"kind/version", 0o644, []byte(version.Tag())},
		file{"kind/manifests/default-storage.yaml", 0o644, embeddedFile("files/default-storage.yaml")},
		file{"kind/bin/import-images", 0o755, embeddedFile("files/import-images")},
		file{"etc/systemd/system/import-images.service", 0o644, embeddedFile("files/import-images.service")},
		file{"etc/systemd/system/containerd.service.d/less-cpu.conf", 0o644, embeddedFile("files/less-cpu.conf")},
		file{"etc/systemd/system/containerd.service.d/lean.conf", 0o644, embeddedFile("files/lean-containerd.conf")},
		file{"etc/systemd/system/kubelet.service.d/less-cpu.conf", 0o644, embeddedFile("files/less-cpu.conf")},
	)...)
	if err != nil {
		return err
	}
	return archive.Close()
}

// programs maps each program's place in the node to its path here.
func (p parts) programs() map[string]string {
	sources := map[string]string{inLayer("etcd"): p.etcd, inLayer("coredns"): p.coreDNS}
	for _, name := range podPrograms {
		sources[inLayer(name)] = filepath.Join(p.kubernetes, name)
	}
	for _, name := range nodePrograms {
		sources["usr/bin/"+name] = filepath.Join(p.kubernetes, name)
	}
	return sources
}

// inLayer is where files/import-images finds the program of a pod.
func inLayer(program string) string {
	return path.Join("kind/layers", program, "usr/local/bin", program)
}

func writeFiles(archive *tar.Writer, files ...file) error {
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content))}); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return nil
}

func walkArchive(name string, visit func(*tar.Header, io.Reader) error) error {
	source, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	for archive := tar.NewReader(source); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(header, archive)
		}
		if err != nil {
			return err
		}
	}
}

func readFromArchive(archive, name string) ([]byte, error) {
	var found []byte
	err := walkArchive(archive, func(header *tar.Header, content io.Reader) (err error) {
		if path.Clean(header.Name) == name {
			found, err = io.ReadAll(content)
		}
		return err
	})
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s has no %s", archive, name)
	}
	return found, err
}
