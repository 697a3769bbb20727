package e2e

import (
	"os"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"probe-conformance/internal/cache"
)

// explainKept prints commands that work as they stand, from any folder.
func (r *run) explainKept() {
	if len(r.clusters) == 0 {
		return
	}
	command := func(words ...[]string) { r.out.Step("    %s", shellescape.QuoteCommand(slices.Concat(words...))) }
	for _, c := range r.clusters {
		r.out.Step("Cluster %s is kept. Use it with your kubectl, or with its own:", c.Name)
		command(c.Stage.Launcher, []string{"kubectl", "--kubeconfig", c.Stage.Kubeconfig, "get", "nodes"})
		command(c.ControlPlane().Shell, []string{"kubectl", "get", "nodes"})
	}
	self, err := os.Executable()
	if err != nil {
		self = "probe-conformance"
	}
	var environment []string
	if dir := os.Getenv(cache.Variable); dir != "" {
		environment = []string{"env", cache.Variable + "=" + dir}
	}
	r.out.Step("Remove what is kept with:")
	command(environment, []string{self, "e2e", "delete", r.report.RunID})
}
