package witness

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestShortWaitsInARowAreAStall(t *testing.T) {
	for name, c := range map[string]struct{ beats, stalls []int64 }{
		"on time":              {[]int64{100, 110, 95, 180, 100}, nil},
		"one long wait":        {[]int64{100, 900, 100}, []int64{800}},
		"short waits in a row": {[]int64{300, 300, 250, 250, 250}, []int64{400, 450}},
		"short waits apart":    {[]int64{300, 100, 300, 100, 300}, nil},
	} {
		var detector stallDetector
		var stalls []int64
		for _, millis := range c.beats {
			if stall := detector.beat(time.Duration(millis) * time.Millisecond); stall > 0 {
				stalls = append(stalls, stall.Milliseconds())
			}
		}
		NewWithT(t).Expect(stalls).To(Equal(c.stalls), name)
	}
}
