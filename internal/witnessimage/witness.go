// Package witnessimage assembles the fixture image from the witness programs that the binary embeds.
package witnessimage

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"probe-conformance/internal/wire"
)

// Repository is under a reserved top-level domain, so nobody can publish an image of that name.
const Repository = "probe-conformance.invalid/witness"

//go:embed bin
var embedded embed.FS

// ErrNotEmbedded is the error of a binary that was built without the witness.
var ErrNotEmbedded = errors.New("this binary was built without the witness program: build it with `make build` or `make install`, not with go alone")

// Architectures lists those for which there is an image.
func Architectures() []string { return []string{"amd64", "arm64"} }

// Name is the image's default name. The tag is a hash of the content, and the same for every architecture.
func Name() (string, error) {
	tag, err := programs{embedded}.tag()
	if err != nil {
		return "", err
	}
	return Repository + ":" + tag, nil
}

// Save writes the image for one architecture to an archive, under its default name.
func Save(path, arch string) error { return programs{embedded}.save(path, arch) }

// programs holds a witness for each architecture.
type programs struct{ files fs.FS }

func (p programs) program(arch string) (Program, error) {
	if !slices.Contains(Architectures(), arch) {
		return Program{}, fmt.Errorf("there is no fixture image for the architecture %q: choose %s", arch, strings.Join(Architectures(), " or "))
	}
	binary, err := fs.ReadFile(p.files, "bin/witness-"+arch)
	if err != nil {
		return Program{}, ErrNotEmbedded
	}
	return Program{Path: wire.Binary, Arch: arch, Binary: binary}, nil
}

func (p programs) image(arch string) (v1.Image, error) {
	program, err := p.program(arch)
	if err != nil {
		return nil, err
	}
	return program.Image()
}

func (p programs) tag() (string, error) {
	hash := sha256.New()
	fmt.Fprintln(hash, wire.Binary, user)
	for _, arch := range Architectures() {
		program, err := p.program(arch)
		if err != nil {
			return "", err
		}
		hash.Write(program.Binary)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil)), nil
}

func (p programs) save(path, arch string) error {
	program, err := p.program(arch)
	if err != nil {
		return err
	}
	tag, err := p.tag()
	if err != nil {
		return err
	}
	return program.Save(path, Repository+":"+tag)
}
