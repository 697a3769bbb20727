// Package image assembles the fixture image from the witness programs that the binary embeds.
package image

import (
	"embed"
	"errors"
	"io/fs"

	"probe-conformance/internal/witness/wire"
)

// Repository is under a reserved top-level domain, so nobody can publish an image of that name.
const Repository = "probe-conformance.invalid/witness"

//go:embed bin
var embedded embed.FS

// ErrNotEmbedded is the error of a binary that was built without the witness.
var ErrNotEmbedded = errors.New("this binary was built without the witness program: build it with `make build` or `make install`, not with go alone")

// Architectures lists those for which there is an image.
func Architectures() []string { return []string{"amd64", "arm64"} }

// Witness is the fixture image, for every architecture.
func Witness() (Set, error) { return witnessIn(embedded) }

// Name is the fixture image's default name.
func Name() (string, error) {
	set, err := Witness()
	if err != nil {
		return "", err
	}
	return set.Name(), nil
}

func witnessIn(files fs.FS) (Set, error) {
	set := Set{Repository: Repository}
	for _, arch := range Architectures() {
		binary, err := fs.ReadFile(files, "bin/witness-"+arch)
		if err != nil {
			return Set{}, ErrNotEmbedded
		}
		set.Programs = append(set.Programs, Program{Path: wire.Binary, Arch: arch, Binary: binary})
	}
	return set, nil
}
