package harness

import (
	"context"
	"strings"
	"time"
)

// Run runs a shell command in the container. Only real servers have a shell; the witness's image has none.
func (p *Pod) Run(ctx context.Context, command string) {
	p.spec.logAction("running in %s: %s", p.describe(), command)
	ctx, cancel := context.WithTimeout(ctx, Scaled(time.Minute))
	defer cancel()
	var output strings.Builder
	err := p.spec.Exec(ctx, p.spec.FullName(p.name), p.container, &output, "sh", "-c", "exec 2>&1; "+command)
	if err != nil {
		Inconclusive("running %q in %s: %v: %s", command, p.describe(), err, output.String())
	}
}
