package chart

import (
	"math"
	"strconv"
)

const mostTicks = 14

// scale maps seconds to x, over a whole number of round steps.
type scale struct {
	from, step float64
	steps      int
}

func newScale(first, last float64) scale {
	rough := max(last-first, 1) / mostTicks
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor >= rough {
			step *= factor
			break
		}
	}
	from := math.Floor(first/step) * step
	// The extra half step leaves room to label a state that the last event began.
	steps := math.Ceil((last-from)/step + 0.5)
	return scale{from, step, min(max(int(steps), 1), 2*mostTicks)}
}

func (s scale) x(seconds float64) int {
	share := (seconds - s.from) / (s.step * float64(s.steps))
	return min(max(plotLeft+int(math.Round(share*(plotRight-plotLeft))), plotLeft), plotRight)
}

// axis labels the ticks at y, and gives their grid lines.
func (l *layout) axis(y int) []Rule {
	var grid []Rule
	for i := range l.scale.steps + 1 {
		seconds := l.scale.from + float64(i)*l.scale.step
		x := l.scale.x(seconds)
		l.label("tick", x, y, strconv.FormatFloat(seconds, 'g', 6, 64)+"s", 80)
		grid = append(grid, Rule{"grid", x, y + rowHeight/2, l.y})
	}
	return grid
}
