package fit

import (
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var (
	// Webhooks and admission policies choose their own status codes, so they are known by the API server's words.
	byPolicy  = regexp.MustCompile(`denied (the )?request|violates PodSecurity`)
	noRight   = regexp.MustCompile(`cannot \w+ resource|is being terminated`)
	zeroQuota = regexp.MustCompile(`limited: (\S+,)?[^=,]+=0(,|$)`)
)

// Refused is whether admission will never take the object as it is. A lack of rights, or of room for now, is something else.
func Refused(err error) bool {
	if err == nil || QuotaFull(err) {
		return false
	}
	return byPolicy.MatchString(err.Error()) || apierrors.IsForbidden(err) && !noRight.MatchString(err.Error())
}

// QuotaFull is whether the object may be admitted once others are gone.
func QuotaFull(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "exceeded quota") && !zeroQuota.MatchString(err.Error()) || strings.Contains(err.Error(), "status unknown for quota"))
}

// remedies are tried against a refusal's words. Each that matches is offered, since a policy's message is free text.
var remedies = []struct {
	words  *regexp.Regexp
	remedy string
}{
	{regexp.MustCompile(`(?i)label`), "give a label with --pod-label KEY=VALUE"},
	{regexp.MustCompile(`(?i)annotation`), "give an annotation with --pod-annotation KEY=VALUE"},
	{regexp.MustCompile(`(?i)runtime ?class`), "name a class from `kubectl get runtimeclasses` with --runtime-class"},
	{regexp.MustCompile(`(?i)priority`), "name a class from `kubectl get priorityclasses` with --priority-class"},
	{regexp.MustCompile(`(?i)image|registr`), "push the image to an allowed registry with `probe-conformance image push`, and give --image"},
	{regexp.MustCompile(`(?i)tolerat`), "leave out tainted nodes with --respect-taints"},
	{regexp.MustCompile(`usage per|ratio per`), "let the gate list the namespace's LimitRanges, as `probe-conformance manifests rbac` does"},
}

// Remedy says what to do about a pod that was not admitted.
func Remedy(err error) string {
	switch text := err.Error(); {
	case strings.Contains(text, "exceeded quota"):
		return "raise the quota"
	case strings.Contains(text, "violates PodSecurity"):
		return "the pod meets the restricted level as it is sent, so use a namespace whose level allows what admission or --pod-patch adds to it"
	case strings.Contains(text, "failed calling webhook"):
		return "repair that webhook"
	}
	var advice []string
	for _, known := range remedies {
		if known.words.MatchString(err.Error()) {
			advice = append(advice, known.remedy)
		}
	}
	return strings.Join(append(advice, "set what it asks for with --pod-patch FILE", "exempt the namespace from that policy"), ", or ")
}
