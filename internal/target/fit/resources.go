package fit

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const mebibyte = 1 << 20

// needs holds how much of each resource a witness needs, in millicores or bytes.
var needs = map[corev1.ResourceName]struct {
	request, limit int64
	// reducedLimit is used where a maximum ratio would raise the request along with the limit.
	reducedLimit int64
	// minLimit is the lowest limit at which the witness still answers probes in time.
	minLimit int64
}{
	corev1.ResourceCPU:              {10, 500, 200, 100},
	corev1.ResourceMemory:           {16 * mebibyte, 96 * mebibyte, 64 * mebibyte, 48 * mebibyte},
	corev1.ResourceEphemeralStorage: {mebibyte, 64 * mebibyte, 16 * mebibyte, 8 * mebibyte},
}

func amount(name corev1.ResourceName, q resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return q.MilliValue()
	}
	return q.Value()
}

func quantity(name corev1.ResourceName, n int64) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(n, resource.DecimalSI)
	}
	return *resource.NewQuantity(n, resource.BinarySI)
}

// bounds are what the LimitRanges allow each container of a pod.
type bounds struct {
	min, max int64
	// ratio is the highest ratio of limit to request, in thousandths.
	ratio int64
	// preferredMax leaves most of a maximum on the whole pod to any sidecar that admission injects.
	preferredMax int64
}

var unbounded = bounds{max: math.MaxInt64, preferredMax: math.MaxInt64, ratio: math.MaxInt32}

// boundsOn returns the bounds on one resource. A bound on the whole pod is divided evenly among its containers.
func (s Shape) boundsOn(name corev1.ResourceName, containers int) bounds {
	b := unbounded
	for _, item := range s.Limits {
		parts := map[corev1.LimitType]int64{corev1.LimitTypeContainer: 1, corev1.LimitTypePod: int64(containers)}[item.Type]
		if parts == 0 {
			continue
		}
		if q, set := item.Min[name]; set {
			b.min = max(b.min, divideUp(amount(name, q), parts))
		}
		if q, set := item.Max[name]; set {
			b.max = min(b.max, amount(name, q)/parts)
			if item.Type == corev1.LimitTypePod {
				b.preferredMax = min(b.preferredMax, amount(name, q)/parts/4)
			}
		}
		if q, set := item.MaxLimitRequestRatio[name]; set {
			b.ratio = min(b.ratio, q.MilliValue())
		}
	}
	if slices.Contains(s.Extras, EqualRequests) {
		b.ratio = 1000
	}
	return b
}

// setResources gives each container requests and limits that meet the LimitRanges and its share of the quotas.
// Where no quota counts requests, a pod keeps a higher one that its first container came with.
func (s Shape) setResources(pod *corev1.PodSpec) {
	for name, need := range needs {
		b, request, limit := s.boundsOn(name, len(longRunning(pod))), need.request, need.limit
		// A node that does not account for ephemeral storage takes no pod that requests some.
		if name == corev1.ResourceEphemeralStorage && (b.min == 0 && b.max == unbounded.max && !s.limitsStorage()) {
			continue
		}
		if q, set := s.Share.Requests[name]; set {
			request = min(request, max(1, amount(name, q)))
		} else {
			request = max(request, amount(name, pod.Containers[0].Resources.Requests[name]))
		}
		if q, set := s.Share.Limits[name]; set {
			limit = min(limit, max(need.minLimit, amount(name, q)))
		}
		limit = min(limit, max(need.minLimit, b.preferredMax))
		request = min(max(request, b.min), b.max)
		limit = min(max(limit, request), b.max)
		if allowed := int64(float64(request) * float64(b.ratio) / 1000); b.ratio != unbounded.ratio && limit > allowed {
			limit = max(allowed, min(limit, need.reducedLimit))
			request = max(request, divideUp(1000*limit, b.ratio))
		}
		for _, c := range containersOf(pod) {
			c.Resources.Requests[name], c.Resources.Limits[name] = quantity(name, request), quantity(name, limit)
		}
	}
}

func (s Shape) limitsStorage() bool {
	return slices.Contains(s.Extras, EphemeralStorage) ||
		slices.ContainsFunc(s.Limits, func(item corev1.LimitRangeItem) bool {
			_, set := item.MaxLimitRequestRatio[corev1.ResourceEphemeralStorage]
			return set
		})
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

// Usage returns what a pod uses of a quota, under the quota's resource names. To be safe, it counts init containers
// as if they kept running.
func Usage(pod *corev1.PodSpec) corev1.ResourceList {
	usage := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1"), "count/pods": resource.MustParse("1")}
	add := func(list corev1.ResourceList, prefixes ...corev1.ResourceName) {
		for name, q := range list {
			for _, prefix := range prefixes {
				total := usage[prefix+name]
				total.Add(q)
				usage[prefix+name] = total
			}
		}
	}
	add(pod.Overhead, "", "requests.", "limits.")
	for _, c := range containersOf(pod) {
		add(c.Resources.Requests, "", "requests.")
		add(c.Resources.Limits, "limits.")
	}
	return usage
}
