// Package seeded makes the property tests of a package that imports it try the same cases in every run.
// RAPID_SEED=0 or -rapid.seed=0 tries new ones.
package seeded

import (
	"cmp"
	"flag"
	"os"

	_ "pgregory.net/rapid" // defines the flag
)

func init() {
	if err := flag.Set("rapid.seed", cmp.Or(os.Getenv("RAPID_SEED"), "1")); err != nil {
		panic(err)
	}
}
