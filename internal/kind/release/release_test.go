package release

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "probe-conformance/tools/seeded"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Version{
		"1.34.3":  {Minor: 34, Patch: 3},
		"v1.21.0": {Minor: 21},
		"1.34":    {Minor: 34, Patch: 3, AnyPatch: true},
		"v1.37":   {Minor: 37, Patch: 2, AnyPatch: true},
		"1.27.4":  {Minor: 27, Patch: 4},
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
		"1.99":         "from 1.21 to 1.37",
		"1.20.3":       "from 1.21 to 1.37",
		"1.27":         "such as 1.27.0",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) gave %v; want an error with %q", text, err, want)
		}
	}
}

func TestWhatParsesIsTheReleaseThatWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringMatching(`v?1\.[1-4]\d(\.\d{1,2})?`), rapid.StringMatching(`[v1-9. ]{0,9}`), rapid.String()).Draw(t, "text")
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
