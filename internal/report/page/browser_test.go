package page

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	. "github.com/onsi/gomega"

	"probe-conformance/internal/report"
	"probe-conformance/internal/report/matrix"
	"probe-conformance/internal/report/reporttest"
)

func findChromium(t *testing.T) string {
	if path := os.Getenv("CHROMIUM"); path != "" {
		return path
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "no browser to test the pages in: install chromium, or set CHROMIUM to its path"
	if os.Getenv("CI") != "" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}

func startBrowser(t *testing.T) *rod.Browser {
	g := NewWithT(t)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	t.Cleanup(cancel)
	chromium := launcher.New().Context(ctx).Bin(findChromium(t)).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("host-resolver-rules", "MAP * ~NOTFOUND")
	address, err := chromium.Launch()
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		chromium.Kill()
		chromium.Cleanup()
	})
	browser := rod.New().Context(ctx).ControlURL(address)
	g.Expect(browser.Connect()).To(Succeed())
	return browser
}

// tab is one open page. Its methods fail the test.
type tab struct {
	Gomega
	page *rod.Page
}

func open(t *testing.T, browser *rod.Browser, name, content, fragment string) tab {
	g := NewWithT(t)
	path := filepath.Join(t.TempDir(), name)
	g.Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	page, err := browser.Page(proto.TargetCreateTarget{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = page.Close() })
	_, err = page.EvalOnNewDocument(`window.problems = [];
		addEventListener("error", (e) => problems.push(e.message));
		addEventListener("securitypolicyviolation", (e) => problems.push(e.violatedDirective));`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(page.Navigate("file://" + path + fragment)).To(Succeed())
	g.Expect(page.WaitLoad()).To(Succeed())
	opened := tab{g, page}
	t.Cleanup(func() { g.Expect(opened.eval(`problems.join()`)).To(BeEmpty()) })
	return opened
}

func (t tab) eval(expression string) string {
	result, err := t.page.Eval(`() => String(` + expression + `)`)
	t.Expect(err).NotTo(HaveOccurred())
	return result.Value.Str()
}

// visible is the text of each element that matches and can be seen.
func (t tab) visible(selector string) []string {
	return strings.FieldsFunc(t.eval(`[...document.querySelectorAll('`+selector+`')].filter((e) => e.checkVisibility()).map((e) => e.textContent).join("\0")`),
		func(r rune) bool { return r == 0 })
}

func (t tab) press(keys ...input.Key) { t.Expect(t.page.Keyboard.Type(keys...)).To(Succeed()) }

func (t tab) tabTo(selector string) {
	for range 40 {
		if t.press(input.Tab); t.eval(`document.activeElement.matches('`+selector+`')`) == "true" {
			return
		}
	}
	t.Expect(t.eval(`document.activeElement.outerHTML`)).To(BeEmpty(), "the keyboard does not reach "+selector)
}

// worstContrast is the lowest ratio between any visible text and the nearest background behind it.
const worstContrast = `(() => {
	const luminance = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((c) => c / 255)
		.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4))
		.reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
	const behind = (e) => (getComputedStyle(e).backgroundColor === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : getComputedStyle(e).backgroundColor);
	return Math.min(...[...document.querySelectorAll("header *, main *")]
		.filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim()))
		.map((e) => luminance(getComputedStyle(e)[e instanceof SVGElement ? "fill" : "color"]) / luminance(behind(e)))
		.map((ratio) => Math.max(ratio, 1 / ratio)));
})()`

func TestInABrowser(t *testing.T) {
	browser := startBrowser(t)
	mixed := reporttest.Mixed()
	mixed.Nodes = []report.NodeResult{reporttest.Node("worker", report.Passed), reporttest.Node("worker2", report.Failed)}
	openRun := func(t *testing.T, r *report.Report, fragment string) tab {
		return open(t, browser, "index.html", runPage(NewWithT(t), r), fragment)
	}
	openMatrix := func(t *testing.T, reports ...*report.Report) tab {
		var html strings.Builder
		NewWithT(t).Expect(Matrix(&html, matrix.New(reports))).To(Succeed())
		return open(t, browser, "matrix.html", html.String(), "")
	}

	t.Run("the verdict and the failure are in view", func(t *testing.T) {
		p := openRun(t, mixed, "")
		p.Expect(p.visible(".verdict strong, h2")).To(HaveExactElements(
			"Failed", "Failures 1", "Known Kubernetes bugs 1", HavePrefix("Nodes"), "Inconclusive 1", "All behaviours 5"))
		p.Expect(p.visible(".chart .finding")).To(ContainElements("no startup probe", "▲ wrong: 4 liveness probes in boot 2"))
		p.Expect(p.visible("#nodes tbody th")).To(Equal([]string{"worker2", "worker"}))
	})

	t.Run("the keyboard reads the timeline, filters and opens", func(t *testing.T) {
		p := openRun(t, mixed, "")
		p.tabTo(".viewport")
		p.press(input.ArrowRight)
		p.Expect(p.visible("figure output")).To(Equal([]string{"8.00s · slow/app · boot 2 · liveness · ▲ wrong: passed"}))
		p.press(input.ArrowLeft)
		p.Expect(p.visible("figure output")).To(ConsistOf(HaveSuffix("container · booted")))

		p.press(input.Slash, input.KeyQ, input.KeyU)
		p.Expect(p.visible("[data-row] .what code")).To(Equal([]string{"http/query-string"}))
		p.Expect(p.visible("#filter-count, #behaviours h3")).To(Equal([]string{"1 of 5 shown", "http 1"}))
		p.tabTo("summary.row")
		p.press(input.Enter)
		p.Expect(p.visible("#behaviours .command")).To(ConsistOf(HaveSuffix("--focus '^http/query-string$'")))
	})

	t.Run("a link opens its behaviour", func(t *testing.T) {
		p := openRun(t, mixed, "#dns/headless")
		p.Eventually(p.visible).WithArguments("#inconclusive .message").WithTimeout(10 * time.Second).Should(ConsistOf(HaveSuffix("with a second line")))
	})

	t.Run("a saved picture stands alone", func(t *testing.T) {
		p := openRun(t, mixed, "")
		dir := t.TempDir()
		p.Expect(proto.BrowserSetDownloadBehavior{Behavior: proto.BrowserSetDownloadBehaviorBehaviorAllow, DownloadPath: dir}.Call(browser)).To(Succeed())
		p.tabTo("[data-save]")
		p.press(input.Enter)
		var picture []byte
		p.Eventually(func() (_ []byte, err error) {
			picture, err = os.ReadFile(filepath.Join(dir, "startup-reruns.svg"))
			return picture, err
		}).WithTimeout(time.Minute).Should(HaveSuffix("</svg>"))

		saved := open(t, browser, "saved.svg", string(picture), "")
		saved.Expect(saved.visible("text.title")).To(Equal([]string{"startup/reruns on Kubernetes 1.34.3"}))
		saved.Expect(saved.eval(`getComputedStyle(document.querySelector("text.finding")).fill`)).To(Equal("rgb(189, 31, 45)"))
		saved.Expect(saved.eval(`document.querySelector(".marks use").getBBox().width > 0`)).To(Equal("true"))
	})

	t.Run("light and dark differ, and both can be read", func(t *testing.T) {
		p := openRun(t, mixed, "")
		backgrounds := map[string]bool{}
		for _, scheme := range []string{"light", "dark"} {
			features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
			p.Expect(proto.EmulationSetEmulatedMedia{Features: features}.Call(p.page)).To(Succeed())
			backgrounds[p.eval(`getComputedStyle(document.body).backgroundColor`)] = true
			p.Expect(p.eval(worstContrast+" >= 4.5")).To(Equal("true"), "%s has a contrast of %s", scheme, p.eval(worstContrast))
		}
		p.Expect(backgrounds).To(HaveLen(2))
	})

	t.Run("a phone needs no sideways scrolling", func(t *testing.T) {
		p := openRun(t, mixed, "")
		p.Expect(p.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: 390, Height: 800})).To(Succeed())
		p.Expect(p.eval(`document.documentElement.scrollWidth <= 390`)).To(Equal("true"))
	})

	t.Run("the matrix filters by outcome", func(t *testing.T) {
		p := openMatrix(t, mixed, reporttest.Run("1.30.3", reporttest.Result("startup/reruns", report.Passed)))
		p.tabTo("select")
		p.press(input.ArrowDown, input.ArrowDown)
		p.Expect(p.visible("[data-row] code, [data-row] td")).To(HaveExactElements("startup/reruns", HavePrefix("✓"), HavePrefix("✕ failed")))
	})

	t.Run("hostile text stays text", func(t *testing.T) {
		r := reporttest.Saturated(reporttest.Hostile)
		for _, p := range []tab{openRun(t, r, ""), openMatrix(t, r, r)} {
			p.Expect(p.visible("main")).To(ConsistOf(And(
				ContainSubstring("<script>window.hacked=1</script>"), Not(MatchRegexp(`[^\P{C}\n\t]`)))))
			p.Expect(p.eval(`[window.hacked, document.scripts.length, document.images.length]`)).To(Equal(",1,0"))
			p.Expect(p.eval(`[...document.links].filter((a) => a.protocol !== "file:" || a.host)`)).To(BeEmpty())
		}
	})
}
