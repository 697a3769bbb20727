package release

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	_ "probe-conformance/tools/seeded"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Version{
		"1.34.3":  {Minor: 34, Patch: 3},
		"v1.21.0": {Minor: 21},
		"1.34":    {Minor: 34, Patch: 3, AnyPatch: true},
		"v1.37":   {Minor: 37, Patch: 3, AnyPatch: true},
		"1.27.4":  {Minor: 27, Patch: 4},
		"1.38.1":  {Minor: 38, Patch: 1},
		"1.34.x":  {Minor: 34, Newest: true},
		"1.99":    {Minor: 99, AnyPatch: true, Newest: true},
	} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestParseRefusesWithARemedy(t *testing.T) {
	for text, want := range map[string]string{
		"":             "such as 1.34.3",
		"latest":       "such as 1.34.3",
		"2.0.0":        "such as 1.34.3",
		"1.034.3":      "such as 1.34.3",
		"1.34.3\n":     "such as 1.34.3",
		"1.34.3-rc.1":  "such as 1.34.3",
		"1.34.3/../..": "such as 1.34.3",
		"1.20.3":       "1.21 or newer",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) gave %v; want an error with %q", text, err, want)
		}
	}
}

func TestWhatParsesIsTheReleaseThatWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringMatching(`v?1\.[1-4]\d(\.(x|\d{1,2}))?`), rapid.StringMatching(`[v1-9. ]{0,9}`),
			rapid.String()).Draw(t, "text")
		version, err := Parse(text)
		if err != nil {
			return
		}
		want := version.String()
		if version.AnyPatch {
			want = fmt.Sprintf("1.%d", version.Minor)
		}
		if strings.TrimPrefix(text, "v") != want {
			t.Fatalf("%q was read as %s", text, want)
		}
	})
}

func TestNewestIsTheHighestPatchThatIsReleased(t *testing.T) {
	published := strings.Fields("k8s.io/kubernetes v0.4.1 v1.35.4 v1.35.12 v1.35.9 v1.35.13-rc.0 v1.36.0 v1.38.0-rc.0")
	for minor, want := range map[int]string{35: "1.35.12", 36: "1.36.0"} {
		if got, err := newest(minor, published); err != nil || got.String() != want {
			t.Errorf("the newest of 1.%d is %v, %v; want %s", minor, got, err, want)
		}
	}
	if _, err := newest(38, published); err == nil || !strings.Contains(err.Error(), "from 1.21 to 1.36") {
		t.Errorf("a minor with only a pre-release gave %v", err)
	}
}

func TestOnlyListedImagesAreNamed(t *testing.T) {
	if image, _ := (Version{}).OfficialImage(); image != defaults.Image {
		t.Errorf("releases.yaml must begin with the default image of the kind in go.mod, %s", defaults.Image)
	}
	for text, want := range map[string]string{
		"1.34": "kindest/node:v1.34.11", "1.34.3": "kindest/node:v1.34.3", "1.34.4": "", "1.22": "",
	} {
		version, err := Parse(text)
		image, _ := version.OfficialImage()
		if name, digest, _ := strings.Cut(image, "@sha256:"); err != nil || name != want || want != "" && len(digest) != 64 {
			t.Errorf("%s gave %q, %v; want %q with a digest", text, image, err, want)
		}
	}
}
