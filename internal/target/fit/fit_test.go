package fit

import (
	"errors"
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"probe-conformance/fixtures"
	"probe-conformance/internal/witness/wire"
	_ "probe-conformance/tools/seeded"
)

func list(pairs ...string) corev1.ResourceList {
	resources := corev1.ResourceList{}
	for pair := range slices.Chunk(pairs, 2) {
		resources[corev1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return resources
}

func TestPodsMeetEveryLimitRangeThatCanBeMet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(needs))).Draw(t, "resource")
		unit := map[bool]int64{true: 1, false: mebibyte}[name == corev1.ResourceCPU]
		least, ratio := rapid.Int64Range(0, 1000).Draw(t, "min")*unit, rapid.Int64Range(1000, 20000).Draw(t, "ratio")
		most := least + rapid.Int64Range(8, 1000).Draw(t, "range")*unit
		item := corev1.LimitRangeItem{
			Type: rapid.SampledFrom([]corev1.LimitType{corev1.LimitTypeContainer, corev1.LimitTypePod}).Draw(t, "type"),
			Min:  corev1.ResourceList{name: quantity(name, least)}, Max: corev1.ResourceList{name: quantity(name, most)},
			MaxLimitRequestRatio: corev1.ResourceList{name: *resource.NewMilliQuantity(ratio, resource.DecimalSI)},
		}
		pod := fixtures.Pod("web", []fixtures.Option{fixtures.Container("b"), fixtures.Sidecar("c"),
			fixtures.Container("d")}[:rapid.IntRange(0, 3).Draw(t, "others")]...)
		g := NewWithT(t)
		g.Expect(Shape{Limits: []corev1.LimitRangeItem{item}}.Apply(&pod.ObjectMeta, &pod.Spec)).To(Succeed())

		request, limit := amount(name, pod.Spec.Containers[0].Resources.Requests[name]),
			amount(name, pod.Spec.Containers[0].Resources.Limits[name])
		if usage := Usage(&pod.Spec); item.Type == corev1.LimitTypePod {
			request, limit = amount(name, usage["requests."+name]), amount(name, usage["limits."+name])
		}
		g.Expect(slices.IsSorted([]int64{max(1, least), request, limit, most})).
			To(BeTrue(), "request %d, limit %d", request, limit)
		g.Expect(1000 * limit).To(BeNumerically("<=", ratio*request))
	})
}

func TestAPodKeepsAHigherRequestUnlessAQuotaCountsIt(t *testing.T) {
	underQuota := Shape{Share: Free{"requests.cpu": resource.MustParse("12")}.Share()}
	for want, shape := range map[string]Shape{"40m": {}, "10m": underQuota} {
		g, pod := NewWithT(t), fixtures.Pod("web")
		requests := pod.Spec.Containers[0].Resources.Requests
		requests[corev1.ResourceCPU] = resource.MustParse("40m")
		g.Expect(shape.Apply(&pod.ObjectMeta, &pod.Spec)).To(Succeed())
		g.Expect(requests.Cpu().String()).To(Equal(want))
	}
}

func TestWithNothingAskedAPodGetsOnlyItsLabel(t *testing.T) {
	g, pod := NewWithT(t), fixtures.FrontAndBack("web")
	g.Expect(Shape{}.Apply(&pod.ObjectMeta, &pod.Spec)).To(Succeed())
	g.Expect(equality.Semantic.DeepEqual(pod.Spec, fixtures.FrontAndBack("web").Spec)).To(BeTrue())
	g.Expect(pod.Labels).To(Equal(map[string]string{"app": "witness", "app.kubernetes.io/name": "probe-conformance"}))
}

func TestRoomIsThatOfTheTightestQuotaThatCounts(t *testing.T) {
	quota := func(hard, used corev1.ResourceList, scopes ...corev1.ResourceQuotaScope) corev1.ResourceQuota {
		return corev1.ResourceQuota{
			Spec: corev1.ResourceQuotaSpec{Hard: hard, Scopes: scopes}, Status: corev1.ResourceQuotaStatus{Used: used},
		}
	}
	pod := fixtures.Pod("web", fixtures.Container("second"))
	for want, quotas := range map[int][]corev1.ResourceQuota{
		7:  {quota(list("pods", "10"), list("pods", "3")), quota(list("pods", "9"), nil)},
		0:  {quota(list("count/pods", "10"), list("count/pods", "12"))},
		40: {quota(list("cpu", "1"), list("cpu", "200m"))},
		16: {quota(list("limits.memory", "4Gi", "services", "1"), list("limits.memory", "1Gi"))},
		2:  {quota(list("pods", "2"), nil, corev1.ResourceQuotaScopeNotTerminating)},
		NoLimit: {quota(list("pods", "0"), nil, corev1.ResourceQuotaScopeBestEffort),
			quota(list("pods", "0"), nil, corev1.ResourceQuotaScopePriorityClass)},
	} {
		room, _ := FreeIn(quotas, &pod.Spec).Room(Usage(&pod.Spec))
		NewWithT(t).Expect(room).To(Equal(want))
	}
}

func TestSearchFindsJustWhatThePoliciesDemand(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shuffled := rapid.Permutation(allExtras).Draw(t, "extras")
		forbidden, demanded := shuffled[0], shuffled[1:rapid.IntRange(1, len(shuffled)).Draw(t, "demanded")]
		NewWithT(t).Expect(Search(func(extras []Extra) error {
			if slices.Contains(extras, forbidden) || !sets.New(extras...).HasAll(demanded...) {
				return errors.New("the policy denied request")
			}
			return nil
		})).To(ConsistOf(demanded))
	})
}

func TestAddedProbesLeaveTheSpecsOwnAlone(t *testing.T) {
	g, shape := NewWithT(t), Shape{Extras: []Extra{BothProbes}}
	pod, bare := fixtures.Pod("web", fixtures.Exec(wire.Readiness), fixtures.Container("second")), fixtures.Pod("bare")
	g.Expect(errors.Join(shape.Apply(&pod.ObjectMeta, &pod.Spec), shape.WithoutProbes().
		Apply(&bare.ObjectMeta, &bare.Spec))).To(Succeed())
	g.Expect(pod.Spec.Containers).
		To(HaveEach(And(HaveField("LivenessProbe", Not(BeNil())), HaveField("ReadinessProbe", Not(BeNil())))))
	g.Expect(pod.Spec.Containers[0].ReadinessProbe.Exec).NotTo(BeNil())
	g.Expect(bare.Spec.Containers[0].ReadinessProbe).To(BeNil())
}

func TestARefusalIsToldFromALackOfRightsOrRoom(t *testing.T) {
	forbidden := func(why string) error { return apierrors.NewForbidden(corev1.Resource("pods"), "web", errors.New(why)) }
	for err, want := range map[error]bool{
		forbidden("minimum cpu usage per Container is 50m"):                                                true,
		apierrors.NewBadRequest(`admission webhook "x" denied the request: no`):                            true,
		forbidden("exceeded quota: q, requested: count/pods=1, used: count/pods=0, limited: count/pods=0"): true,
		forbidden("exceeded quota: q, requested: pods=1, used: pods=10, limited: pods=10"):                 false,
		forbidden(`User "a" cannot create resource "pods" in API group ""`):                                false,
		apierrors.NewInternalError(errors.New("failed calling webhook")):                                   false,
	} {
		NewWithT(t).Expect(Refused(err)).To(Equal(want), err.Error())
	}
}

func TestAMaximumOnTheWholePodLeavesRoomForASidecar(t *testing.T) {
	g, pod := NewWithT(t), fixtures.Pod("web", fixtures.Container("second"))
	shape := Shape{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypePod, Max: list("cpu", "1")}}}
	g.Expect(shape.Apply(&pod.ObjectMeta, &pod.Spec)).To(Succeed())
	g.Expect(amount("cpu", Usage(&pod.Spec)["limits.cpu"])).To(BeEquivalentTo(250))
}

func TestARemedyIsNamedOnlyIfTheErrorPointsToIt(t *testing.T) {
	forbidden := func(why string) error { return apierrors.NewForbidden(corev1.Resource("pods"), "web", errors.New(why)) }
	const generic = "set what it asks for with --pod-patch FILE, or exempt the namespace from that policy"
	for err, want := range map[error]any{
		forbidden(`error looking up service account a/default: serviceaccount "default" not found`): MissingDefaultAccount,

		forbidden("no PriorityClass with name high was found"): "name a class that exists",
		forbidden("policy denied request: the label team is required"): HavePrefix(
			"give a label"),
		forbidden("policy denied request: use our registry"): HavePrefix(
			"push the image"),
		forbidden("policy denied request: imagePullPolicy must be Never"):             generic,
		forbidden(`User "a" cannot create resource "pods" in the namespace "labels"`): "",
		errors.New("Post https://registry-cluster: connection refused"):               "",
	} {
		NewWithT(t).Expect([]string{Remedy(err)}).To(ConsistOf(want), err.Error())
	}
}
