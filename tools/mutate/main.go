// Command mutate measures the model: it alters real histories as a wrong kubelet would, and counts what the model then refuses.
package main

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"probe-conformance/internal/judge"
	"probe-conformance/internal/judge/timeline"
)

// saved is histories from real clusters, one after another, as PROBE_CONFORMANCE_HISTORIES got them.
//
//go:embed testdata/histories.json.gz
var saved []byte

const leastCaught = 0.95

func main() {
	dir := flag.String("histories", "", "a `folder` of histories to use in place of the saved ones")
	flag.Parse()
	histories, err := load(*dir)
	if err == nil {
		err = measure(histories, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

// load returns them still encoded, so that each mutant can have a copy of its own.
func load(dir string) (histories []json.RawMessage, err error) {
	if dir != "" {
		paths, _ := filepath.Glob(filepath.Join(dir, "*.json"))
		for _, path := range paths {
			content, readErr := os.ReadFile(path)
			histories, err = append(histories, content), errors.Join(err, readErr)
		}
		if len(paths) == 0 {
			return nil, fmt.Errorf("%s has no histories: run the suite with PROBE_CONFORMANCE_HISTORIES set to that folder", dir)
		}
		return histories, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(saved))
	for decoder := json.NewDecoder(unzipped); err == nil && decoder.More(); {
		var history json.RawMessage
		err = decoder.Decode(&history)
		histories = append(histories, history)
	}
	return histories, err
}

func refused(record timeline.Record) (why string) {
	if violations, _ := judge.Violations(record); judge.NewViolation(violations) {
		return violations[0].Seen
	}
	return ""
}

// measure calls a kind of mutation caught if any history that it alters is refused, since a wrong kubelet is wrong in all of a run.
func measure(histories []json.RawMessage, out io.Writer) error {
	altered, caught := make([]int, len(mutations)), make([]int, len(mutations))
	var wronglyRefused []error
	for i, history := range histories {
		var record timeline.Record
		if err := json.Unmarshal(history, &record); err != nil {
			return fmt.Errorf("history %d: %w", i+1, err)
		}
		if why := refused(record); why != "" {
			wronglyRefused = append(wronglyRefused, fmt.Errorf("history %d is refused as it is: %s", i+1, why))
			continue
		}
		for j, m := range mutations {
			if mutant, changed := m.apply(record); changed {
				if altered[j]++; refused(mutant) != "" {
					caught[j]++
				}
			}
		}
	}

	var survivors []string
	var mutants, killed int
	for j, m := range mutations {
		fmt.Fprintf(out, "%4d of %4d  %s\n", caught[j], altered[j], m.name)
		if mutants, killed = mutants+altered[j], killed+caught[j]; caught[j] == 0 {
			survivors = append(survivors, m.name)
		}
	}
	kinds := len(mutations) - len(survivors)
	fmt.Fprintf(out, "\n%d of %d unaltered histories were refused, and %d of %d altered ones.\n%d of %d kinds were caught.\n", len(wronglyRefused), len(histories), killed, mutants, kinds, len(mutations))
	for _, name := range survivors {
		fmt.Fprintln(out, "Survivor:", name)
	}
	if float64(kinds) < leastCaught*float64(len(mutations)) {
		return errors.Join(slices.Insert(wronglyRefused, 0, fmt.Errorf("fewer than %.0f%% of the kinds were caught", 100*leastCaught))...)
	}
	return errors.Join(wronglyRefused...)
}
