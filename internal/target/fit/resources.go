package fit

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const mebibyte = 1 << 20

// needs are what a witness wants of a resource. Amounts are in millicores or bytes.
var needs = map[corev1.ResourceName]struct {
	request, limit int64
	// modest is the limit where a higher one would cost a higher request. least is the one under which probes would be late.
	modest, least int64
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

// bounds are those on each container of a pod. ratio is of limit to request, in thousandths.
type bounds struct{ least, most, ratio int64 }

var unbounded = bounds{most: math.MaxInt64, ratio: math.MaxInt32}

// boundsOn shares a bound on the whole pod evenly among its containers.
func (s Shape) boundsOn(name corev1.ResourceName, containers int) bounds {
	b := unbounded
	for _, item := range s.Limits {
		parts := map[corev1.LimitType]int64{corev1.LimitTypeContainer: 1, corev1.LimitTypePod: int64(containers)}[item.Type]
		if parts == 0 {
			continue
		}
		if q, set := item.Min[name]; set {
			b.least = max(b.least, divideUp(amount(name, q), parts))
		}
		if q, set := item.Max[name]; set {
			b.most = min(b.most, amount(name, q)/parts)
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

func (s Shape) size(pod *corev1.PodSpec) {
	for name, need := range needs {
		b, request, limit := s.boundsOn(name, len(lasting(pod))), need.request, need.limit
		// A node that does not account for ephemeral storage takes no pod that requests some.
		if name == corev1.ResourceEphemeralStorage && (b.least == 0 && b.most == unbounded.most && !s.limitsStorage()) {
			continue
		}
		if q, set := s.Share.Requests[name]; set {
			request = min(request, max(1, amount(name, q)))
		}
		if q, set := s.Share.Limits[name]; set {
			limit = min(limit, max(need.least, amount(name, q)))
		}
		request = min(max(request, b.least), b.most)
		limit = min(max(limit, request), b.most)
		if allowed := int64(float64(request) * float64(b.ratio) / 1000); b.ratio != unbounded.ratio && limit > allowed {
			limit = max(allowed, min(limit, need.modest))
			request = max(request, divideUp(1000*limit, b.ratio))
		}
		for _, c := range containersOf(pod) {
			c.Resources.Requests[name], c.Resources.Limits[name] = quantity(name, request), quantity(name, limit)
		}
	}
}

func (s Shape) limitsStorage() bool {
	return slices.Contains(s.Extras, EphemeralStorage) || slices.ContainsFunc(s.Limits, func(item corev1.LimitRangeItem) bool {
		_, set := item.MaxLimitRequestRatio[corev1.ResourceEphemeralStorage]
		return set
	})
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

// Usage is what a pod counts for in a quota, by the quota's names. Ordinary init containers are counted as if they ran on.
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
