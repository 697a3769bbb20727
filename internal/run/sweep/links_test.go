package sweep

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"probe-conformance/internal/report"
)

func membersOf(n int) []member {
	members := make([]member, n)
	for i := range members {
		members[i].node = fmt.Sprint(i)
	}
	return members
}

// linksOn follows the routes that a sweep would choose on a network.
func linksOn(members []member, network func(from, to string) finding) []link {
	try := func(routes []route) (links []link) {
		for _, r := range routes {
			links = append(links, link{r.from.node, r.to.node, network(r.from.node, r.to.node)})
		}
		return links
	}
	links := try(ring(members))
	return append(links, try(secondOpinions(members, links))...)
}

func brokenIf(broken bool) finding {
	if broken {
		return failed(noSymptom, "timed out")
	}
	return passed()
}

func TestJudgeLinks(t *testing.T) {
	const fine = noSymptom
	for name, c := range map[string]struct {
		broken func(from, to string) bool
		want   []symptom
	}{
		"healthy":         {func(_, _ string) bool { return false }, []symptom{fine, fine, fine}},
		"cut off":         {func(from, to string) bool { return from == "1" || to == "1" }, []symptom{fine, cutOff, fine}},
		"outgoing":        {func(from, _ string) bool { return from == "1" }, []symptom{fine, cannotSend, fine}},
		"incoming":        {func(_, to string) bool { return to == "1" }, []symptom{fine, cannotReceive, fine}},
		"one pair":        {func(from, to string) bool { return from+to == "01" }, []symptom{someUnreachable, someUnreachable, fine, fine}},
		"two islands":     {func(from, to string) bool { return from < "2" != (to < "2") }, []symptom{someUnreachable, someUnreachable, someUnreachable, someUnreachable}},
		"nothing works":   {func(_, _ string) bool { return true }, []symptom{noLinkWorks, noLinkWorks, noLinkWorks}},
		"one way, of two": {func(from, _ string) bool { return from == "0" }, []symptom{someUnreachable, someUnreachable}},
	} {
		members := membersOf(len(c.want))
		links := linksOn(members, func(from, to string) finding { return brokenIf(c.broken(from, to)) })
		for i, want := range c.want {
			got := judgeLinks(members[i].node, links)
			if got.symptom != want || (got.outcome == report.Passed) != (want == fine) {
				t.Errorf("%s, node %d: got %+v, want symptom %d", name, i, got, want)
			}
		}
	}
}

func TestAnUntriedNodeIsNeitherPassedNorFailed(t *testing.T) {
	links := linksOn(membersOf(3), func(from, _ string) finding {
		if from == "2" {
			return unknown("no port-forward")
		}
		return passed()
	})
	for node, want := range map[string]report.Outcome{"0": report.Passed, "1": report.Passed, "2": report.Inconclusive} {
		if got := judgeLinks(node, links); got.outcome != want {
			t.Errorf("node %s: got %+v, want %s", node, got, want)
		}
	}
}

func TestExactlyTheCutOffNodesFailWithLinksInProportion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := membersOf(rapid.IntRange(3, 50).Draw(t, "nodes"))
		cut := map[string]bool{}
		for _, m := range members[2:] { // two neighbours that work are the least that can show which nodes do not
			cut[m.node] = rapid.Bool().Draw(t, "cut")
		}
		links := linksOn(members, func(from, to string) finding { return brokenIf(cut[from] || cut[to]) })
		if most := (2*neighbours + 2) * len(members); len(links) > most {
			t.Fatalf("%d links, want at most %d", len(links), most)
		}
		for _, m := range members {
			if got := judgeLinks(m.node, links); got.outcome != brokenIf(cut[m.node]).outcome {
				t.Fatalf("node %s, cut off %t: got %+v", m.node, cut[m.node], got)
			}
		}
	})
}

func TestBatchesHoldEachNodeOnceAndAreEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, size := rapid.SliceOfNDistinct(rapid.StringN(1, 3, -1), 1, 200, rapid.ID).Draw(t, "nodes"), rapid.IntRange(1, 50).Draw(t, "size")
		batches, total, seen := splitBatches(nodes, size), 0, map[string]bool{}
		for _, batch := range batches {
			if len(batch) > size || len(batch) < len(batches[0])-1 {
				t.Fatalf("a batch of %d, after one of %d, with room for %d", len(batch), len(batches[0]), size)
			}
			for _, node := range batch {
				seen[node], total = true, total+1
			}
		}
		if total != len(nodes) || len(seen) != len(nodes) {
			t.Fatalf("%d places for %d of %d nodes", total, len(seen), len(nodes))
		}
	})
}
