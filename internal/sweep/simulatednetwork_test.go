package sweep

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"probe-conformance/internal/witness/wire"
)

func (n simulatedNamespace) Measure(
	ctx context.Context, pod string, _ int, measure wire.Measure,
) (wire.Measured, error) {
	unlock := n.request()
	p := n.running[n.prefix+pod]
	unlock()
	if err := n.reach(ctx, p.node); err != nil {
		return wire.Measured{}, err
	}
	n.Service(routedService) // A real watch sees every change, also while nobody asks.
	n.mu.Lock()
	defer n.mu.Unlock()
	reply := wire.Measured{Now: time.Now()}
	for _, id := range slices.Sorted(maps.Keys(p.series)) {
		series := p.series[id]
		for ; p.due[id].Before(reply.Now); p.due[id] = p.due[id].Add(
			time.Duration(series.IntervalMillis) * time.Millisecond) {
			if n.tries++; !n.isDead(p.node, p.due[id]) {
				try := n.try(p, series, p.due[id])
				if (n.overloaded && series.IntervalMillis < 1000 || n.overloadedAtAnyRate) && !series.KeepOpen {
					if try.Took = 800 * time.Millisecond; n.draw(packet{fromPod: p.name}) < 0.7 {
						try = wire.Try{Error: wire.TimedOut}
					}
				}
				try.Series, try.Start = id, p.due[id]
				reply.Tries = append(reply.Tries, try)
			}
		}
	}
	p.series = map[int]wire.Series{}
	for _, series := range measure.Series {
		p.series[series.ID], p.due[series.ID] = series, cmp.Or(p.due[series.ID], reply.Now)
	}
	return reply, nil
}

func (b *simulatedBatch) try(from *simulatedPod, series wire.Series, at time.Time) wire.Try {
	host, port, _ := net.SplitHostPort(series.Address)
	host, second := strings.CutPrefix(host, secondPrefix)
	to, try := b.running[host], wire.Try{Answer: host}
	switch {
	case series.Protocol == wire.DNS:
		to, port, try = &simulatedPod{node: replicaNode}, "53", b.resolve(from, host, at)
		if strings.HasPrefix(series.Name, routedService) {
			try = wire.Try{Answer: "service"}
		}
	case host == publishingService:
		number, _ := strconv.Atoi(port)
		name := fmt.Sprint((number - firstServicePort) % maxBatchNodes)
		if place := (number - firstServicePort) / maxBatchNodes; place < len(b.targetPorts) {
			port = fmt.Sprint(b.targetPorts[place])
		} else {
			name, port = name+"-failing", "8080"
		}
		if to, try.Answer = b.running[name], name; at.Sub(to.booted) < b.proxyDelay {
			return wire.Try{Error: wire.Refused}
		}
	case host == "service" || host == "node":
		if to = b.route(from, series, port, at); to == nil {
			return wire.Try{Error: wire.Refused}
		}
		number, _ := strconv.Atoi(port)
		port, try.Answer = fmt.Sprint(b.targetPorts[(number-firstServicePort)/maxBatchNodes]), to.name
	}
	request := packet{
		from: from.node, to: to.node, fromPod: from.name, toPod: to.name, protocol: series.Protocol, port: port,
		size: min(series.RequestBytes, simulatedMTU), secondFamily: second, nodePort: host == "node",
		service: slices.Contains([]string{"service", "node", publishingService}, host),
		at:      at.Sub(b.began), fromAge: at.Sub(from.booted), toAge: at.Sub(to.booted),
	}
	reply := request
	reply.from, reply.to, reply.fromPod, reply.toPod = request.to, request.from, request.toPod, request.fromPod
	reply.fromAge, reply.toAge = request.toAge, request.fromAge
	reply.port, reply.size = "", min(series.ReplyBytes, simulatedMTU)
	if b.isDead(to.node, at) || b.lost(request) && !series.KeepOpen || b.lost(reply) && !series.KeepOpen {
		return wire.Try{Error: wire.TimedOut}
	}
	return try
}

func (b *simulatedBatch) lost(p packet) bool {
	if b.loss == nil {
		return false
	}
	chance := b.loss(p)
	return chance > 0 && b.draw(p) < chance
}

// route returns the backend that the routed Service leads to, or nil.
func (b *simulatedBatch) route(from *simulatedPod, series wire.Series, port string, at time.Time) *simulatedPod {
	number, _ := strconv.Atoi(port)
	node := fmt.Sprint((number - firstServicePort) % maxBatchNodes)
	leaving, joining := b.running[node+"-leaving"], b.running[node+"-joining"]
	known := at.Add(-b.proxyDelay)
	var to *simulatedPod
	if b.wasReady(leaving, known) || from.node == b.frozenProxy {
		to = leaving
	} else if b.wasReady(joining, known) {
		to = joining
	}
	if open := b.running[from.connected[series.ID]]; open != nil && open != to && from.node == b.cutsConnections {
		delete(from.connected, series.ID)
		return nil
	} else if open != nil {
		return open
	}
	if series.KeepOpen && to != nil {
		from.connected[series.ID] = to.name
	}
	return to
}

func (b *simulatedBatch) resolve(from *simulatedPod, replica string, at time.Time) wire.Try {
	stale, suffix := replica == b.staleReplica && replica != "", ".names:8100"
	if replica == "" {
		stale, suffix = b.staleReplica != "" && b.draw(packet{from: from.node, protocol: wire.DNS}) < 0.5, ""
		at = at.Add(-b.cached)
	}
	var records []string
	for _, p := range b.named {
		if !stale && b.wasReady(p, at) {
			records = append(records, p.name+suffix)
		}
	}
	return wire.Try{Answer: cmp.Or(strings.Join(records, " "), wire.NXDomain), TTL: int(b.cached.Seconds())}
}
