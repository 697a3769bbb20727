package declare

import (
	"slices"
	"strings"
	"sync"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"probe-conformance/internal/spec/behaviour"
)

// declared is keyed by IDLabel. Ginkgo fills it as it builds the tree of specs.
var declared = map[string]behaviour.Behaviour{}

// Of returns the behaviour that a spec declares.
func Of(spec types.SpecReport) (behaviour.Behaviour, bool) {
	for _, label := range spec.LeafNodeLabels {
		if b, ok := declared[label]; ok {
			b.Promise = spec.LeafNodeText
			return b, true
		}
	}
	return behaviour.Behaviour{}, false
}

// Catalog lists the behaviours of every spec linked into the program, by ID, without running any.
func Catalog() []behaviour.Behaviour { return slices.Clone(catalog()) }

var catalog = sync.OnceValue(func() []behaviour.Behaviour {
	var all []behaviour.Behaviour
	for _, spec := range ginkgo.PreviewSpecs("catalog").SpecReports {
		if spec.LeafNodeType != types.NodeTypeIt {
			continue
		}
		b, ok := Of(spec)
		if !ok {
			panic("the spec at " + spec.LeafNodeLocation.String() + " declares no Behaviour")
		}
		all = append(all, b)
	}
	slices.SortFunc(all, func(a, b behaviour.Behaviour) int { return strings.Compare(a.ID, b.ID) })
	return all
})

func unique(labels []string) []string {
	slices.Sort(labels)
	return slices.Compact(labels)
}
