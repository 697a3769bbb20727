package kind

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"probe-conformance/internal/kind/nodeimage"
	"probe-conformance/internal/kind/process"
	"probe-conformance/internal/kind/release"
	"probe-conformance/internal/report"
)

// NodeImage is an image that the engine holds.
type NodeImage struct {
	Name string
	// Version is zero for an image that the user named.
	Version release.Version
	// built is whether it is one of ours, which leave the pod network to us.
	built        bool
	architecture string
}

// NodeImage gets the release's image: the official one if it can be pulled, else one built here.
// A zero version asks for the default, and a non-empty override for that very image.
func (h *Host) NodeImage(ctx context.Context, version release.Version, override string) (NodeImage, error) {
	if override != "" {
		if err := h.pull(ctx, override); err != nil {
			remedy := "check the name and your access to its registry"
			if h.engine.Private() {
				remedy = "the private engine has no uplink, so leave out --node-image or install Docker or Podman"
			}
			return NodeImage{}, fmt.Errorf("%w: %s", err, remedy)
		}
		h.progress.Step("Node image: %s", override)
		return h.describe(ctx, override, release.Version{})
	}

	unavailable := errors.New("the private engine reaches no registry")
	if !h.engine.Private() {
		official, officialVersion := officialImage(version)
		if unavailable = h.pull(ctx, official); unavailable == nil {
			h.progress.Step("Node image: the official %s", withoutDigest(official))
			return h.describe(ctx, official, officialVersion)
		}
	}
	if ctx.Err() != nil {
		return NodeImage{}, ctx.Err()
	}
	if version.IsZero() {
		version = release.Prebuilt
	}
	if name := nodeimage.Name(version); h.engine.HasImage(ctx, name) {
		h.progress.Step("Node image: Kubernetes %s as built here earlier, because %v", version, unavailable)
		return h.describe(ctx, name, version)
	}
	if err := nodeimage.CheckHost(); err != nil {
		return NodeImage{}, fmt.Errorf("%w, and no node image can be built because %w: choose a version that kind publishes, give an image with --node-image, or run as root on Debian with Go installed", unavailable, err)
	}
	h.progress.Step("Node image: building Kubernetes %s here, because %v. The first build takes about 5 minutes on two cores, and is cached", version, unavailable)
	name, err := nodeimage.Builder{Cache: h.cache, Engine: h.engine, Progress: h.progress}.Build(ctx, version)
	if err != nil {
		return NodeImage{}, err
	}
	return h.describe(ctx, name, version)
}

// officialImage prefers kind's own default, which is pinned by digest, wherever it meets the request.
func officialImage(asked release.Version) (string, release.Version) {
	repository, tag, _ := strings.Cut(withoutDigest(defaults.Image), ":")
	pinned, err := release.Parse(tag)
	if asked.IsZero() || err == nil && (asked == pinned || asked.AnyPatch && asked.Minor == pinned.Minor) {
		return defaults.Image, pinned
	}
	return repository + ":" + asked.Tag(), asked
}

func withoutDigest(image string) string {
	name, _, _ := strings.Cut(image, "@")
	return name
}

func (h *Host) pull(ctx context.Context, image string) error {
	if h.engine.HasImage(ctx, image) {
		return nil
	}
	defer h.progress.Wait("Pulling " + withoutDigest(image))()
	_, err := h.engine.Output(ctx, "pull", "--quiet", "--", h.engine.Qualify(image))
	if failure, ok := errors.AsType[*process.Error](err); ok {
		return fmt.Errorf("%s could not be pulled (%s)", withoutDigest(image), failure.Reason())
	}
	return err
}

func (h *Host) describe(ctx context.Context, name string, version release.Version) (NodeImage, error) {
	format := fmt.Sprintf(`--format={{.Architecture}} {{with .Config.Labels}}{{index . %q}}{{end}}`, nodeimage.BuiltLabel)
	out, err := h.engine.Output(ctx, "image", "inspect", format, "--", name)
	architecture, built, _ := strings.Cut(out, " ")
	return NodeImage{Name: name, Version: version, built: built == "true", architecture: architecture}, err
}

func (i NodeImage) facts() *report.NodeImage {
	switch {
	case i.built:
		return &report.NodeImage{Name: i.Name, Origin: report.BuiltImage, Differences: slices.Concat(nodeimage.Differences, configDifferences)}
	case i.Version.IsZero():
		return &report.NodeImage{Name: i.Name, Origin: report.GivenImage, Differences: configDifferences}
	}
	return &report.NodeImage{Name: i.Name, Origin: report.OfficialImage, Differences: configDifferences}
}
