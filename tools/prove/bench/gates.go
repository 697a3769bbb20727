package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"probe-conformance/internal/english"
	"probe-conformance/internal/kind"
	"probe-conformance/internal/machine/process"
	"probe-conformance/internal/report"
	"probe-conformance/internal/report/console"
)

// compareGates times another build's sweep and gate beside this one's, by turns on the same cluster, and prints the
// ratios.
func compareGates(ctx context.Context, c *kind.Cluster, options Options, out *console.Console) error {
	self, err := filepath.Abs(options.Binary)
	other, otherErr := filepath.Abs(options.Against)
	archive := filepath.Join(options.Dir, "other-witness.tar")
	defer func() { _ = os.Remove(archive) }()
	if err := cmp.Or(err, otherErr, process.Run(ctx, other, "image", "save", archive),
		c.LoadArchive(ctx, archive)); err != nil {
		return fmt.Errorf("the fixture image of %q cannot be loaded (%w): give --against a binary from `make build`",
			options.Against, err)
	}
	programs := [2]string{other, self}
	for _, mode := range [][]string{{"gate", "--nodes-only"}, {"gate"}} {
		var seconds, mebibytes, behaviours [2]float64
		pairs := int(options.Runs)
		if slices.Contains(mode, "--nodes-only") {
			pairs *= 3 // A sweep is short, so one varies more.
		}
		for i := range 2 * pairs {
			// Each goes first in every other pair, so that a machine which slows down favours neither.
			which := (i + i/2) % 2
			dir := filepath.Join(options.Dir, fmt.Sprint(strings.Join(mode, ""), "-", i+1))
			began := time.Now()
			peak := measure(ctx, programs[which], 0, func() {
				err = process.Run(ctx, slices.Concat(c.Target.Launcher, []string{programs[which]}, mode,
					c.Target.ConfigFlags, []string{"--report-dir", dir})...)
			})
			took := time.Since(began).Seconds()
			if err != nil {
				return fmt.Errorf("%w: its report is in %s", err, dir)
			}
			r, err := report.Load(filepath.Join(dir, "report.json"))
			if err != nil {
				return err
			}
			judged := len(slices.DeleteFunc(r.Results, func(result report.Result) bool { return !result.Outcome.Judged() }))
			seconds[which] += took
			mebibytes[which] += float64(peak.pss >> 10)
			behaviours[which] += float64(judged)
			out.Step("%s %s: %.1f s for %s, %s", programs[which], strings.Join(mode, " "), took,
				english.Count(judged, "behaviour"), peak)
		}
		out.Target("%s takes %.2f times as long as the other build's, and %.2f times the memory.",
			strings.Join(mode, " "), seconds[1]/seconds[0], mebibytes[1]/mebibytes[0])
		if behaviours[0] > 0 && behaviours[1] > 0 {
			out.Target("For each behaviour that it judges, it takes %.2f times as long.",
				seconds[1]/behaviours[1]/(seconds[0]/behaviours[0]))
		}
	}
	return nil
}
