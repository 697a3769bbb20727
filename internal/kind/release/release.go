// Package release names the Kubernetes releases that clusters can be made of.
package release

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
)

// patchOf is the table of minors: the patch release that a bare minor stands for.
// Up to 1.34 these are releases that conda-forge has built. 1.35 and 1.36 are ones that kind has
// published images of, so that they can be had on any host.
var patchOf = map[int]int{
	21: 2, 22: 4, 23: 6, 24: 3, 25: 3,
	29: 4, 30: 3, 31: 4, 32: 3, 33: 4, 34: 3,
	35: 0, 36: 1, 37: 2,
}

// Prebuilt is the newest release that needs no compiling.
var Prebuilt = Version{Minor: 34, Patch: patchOf[34]}

// Version is a release of Kubernetes 1. The zero value means that none was chosen.
type Version struct {
	Minor, Patch int
	// AnyPatch is set when only the minor was asked for.
	AnyPatch bool
}

var syntax = regexp.MustCompile(`^v?1\.(0|[1-9]\d{0,3})(?:\.(0|[1-9]\d{0,3}))?$`)

// Parse reads 1.34.3, v1.34.3 or 1.34.
func Parse(text string) (Version, error) {
	match := syntax.FindStringSubmatch(text)
	if match == nil {
		return Version{}, fmt.Errorf("%q is not a Kubernetes version: write one such as 1.34.3, v1.34.3 or 1.34", text)
	}
	minor, _ := strconv.Atoi(match[1]) // The pattern admits only short numbers.
	minors := slices.Sorted(maps.Keys(patchOf))
	if oldest, newest := minors[0], minors[len(minors)-1]; minor < oldest || minor > newest {
		return Version{}, fmt.Errorf("version %s of Kubernetes is unknown: choose one from 1.%d to 1.%d, or give an image of it with --node-image", text, oldest, newest)
	}
	if match[2] != "" {
		patch, _ := strconv.Atoi(match[2])
		return Version{Minor: minor, Patch: patch}, nil
	}
	patch, listed := patchOf[minor]
	if !listed {
		return Version{}, fmt.Errorf("no patch release is listed for Kubernetes %s: name one, such as 1.%d.0", text, minor)
	}
	return Version{Minor: minor, Patch: patch, AnyPatch: true}, nil
}

// IsZero is whether no release was chosen.
func (v Version) IsZero() bool { return v == Version{} }

// String has no leading v.
func (v Version) String() string { return fmt.Sprintf("1.%d.%d", v.Minor, v.Patch) }

// Tag is the release's name in git, in Go and in image registries.
func (v Version) Tag() string { return "v" + v.String() }
