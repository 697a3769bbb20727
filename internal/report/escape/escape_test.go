package escape

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	_ "probe-conformance/tools/seeded"
)

func TestWhatWouldActIsSpelledOut(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Block("é 日本\r\n\tb\x1b[2J\r\xff\u202e\u009b")).To(Equal("é 日本\n\t" + `b\x1b[2J\x0d\xff\u202e\u009b`))
	g.Expect(Line("a\nb\tc")).To(Equal("a b c"))
	g.Expect(Headline("\n first \nsecond")).To(Equal("first"))
	g.Expect(LogLine("  ::error::x ##[group]y")).To(Equal(`  \::error::x ##\[group]y`))
	g.Expect(LogLine("dial [::1]:80")).To(Equal("dial [::1]:80"))
}

func TestAnyBytesBecomeOneSafeLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := Line(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text"))
		if !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || Line(line) != line {
			t.Fatalf("%q is not safe, or not stable", line)
		}
	})
}

func TestClipping(t *testing.T) {
	g := NewWithT(t)
	g.Expect([]string{Clip("日本語です", 3), Clip("abc", 3)}).To(Equal([]string{"日本…", "abc"}))
}
