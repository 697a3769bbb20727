package target

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// chain hangs off OUTPUT, which the node's own packets cross and forwarded pod traffic does not.
const chain = "PROBE-BLACKHOLE"

// Blackhole drops the node's own TCP to the subnets, so that its kubelet's network probes time out.
func (n Node) Blackhole(ctx context.Context, podCIDRs []string) error {
	if len(podCIDRs) == 0 {
		return fmt.Errorf("node %s has no pod subnet to blackhole", n.Name)
	}
	var commands []string
	for _, cidr := range podCIDRs {
		subnet, err := netip.ParsePrefix(cidr)
		if err != nil {
			return fmt.Errorf("blackholing node %s: %w", n.Name, err)
		}
		tool := iptablesFor(subnet.Addr())
		commands = append(commands,
			fmt.Sprintf("%[1]s -S %[2]s >/dev/null 2>&1 || %[1]s -N %[2]s", tool, chain),
			ensureRule(tool, "-A", fmt.Sprintf("%s -d %s -p tcp -j DROP", chain, subnet)),
			ensureRule(tool, "-I", "OUTPUT -j "+chain))
	}
	_, err := n.script(ctx, commands...)
	return err
}

// Blackholed is whether the drop is in place.
func (n Node) Blackholed(ctx context.Context) (bool, error) {
	state, err := n.blackholeState(ctx)
	return state.hooks > 0 && state.drops > 0, err
}

// Dropped counts the packets that the blackhole has swallowed.
func (n Node) Dropped(ctx context.Context) (packets uint64, err error) {
	state, err := n.blackholeState(ctx)
	return state.packets, err
}

// Lift lets the node reach these pods, and no others.
func (n Node) Lift(ctx context.Context, podIPs ...string) error {
	return n.changeExemptions(ctx, podIPs, func(tool, rule string) string { return ensureRule(tool, "-I", rule) })
}

// Unlift puts these pods back behind the blackhole.
func (n Node) Unlift(ctx context.Context, podIPs ...string) error {
	return n.changeExemptions(ctx, podIPs, func(tool, rule string) string {
		return fmt.Sprintf("while %[1]s -C %[2]s 2>/dev/null; do %[1]s -D %[2]s; done", tool, rule)
	})
}

// CanReach is whether the node itself can open a TCP connection within a second.
func (n Node) CanReach(ctx context.Context, hostPort string) (bool, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return false, err
	}
	// The answer is a word, so that a failure to enter the node is not taken for a failure to connect.
	const connect = `if timeout 1 bash -c ': <>"/dev/tcp/$0/$1"' "$0" "$1" 2>/dev/null; then echo reached; fi`
	out, err := n.Run(ctx, "sh", "-c", connect, host, port)
	return strings.TrimSpace(out) == "reached", err
}

func (n Node) changeExemptions(ctx context.Context, podIPs []string, command func(tool, rule string) string) error {
	if len(podIPs) == 0 {
		return errors.New("no pod address was given")
	}
	var commands []string
	for _, ip := range podIPs {
		address, err := netip.ParseAddr(ip)
		if err != nil {
			return fmt.Errorf("changing the blackhole of node %s: %w", n.Name, err)
		}
		commands = append(commands, command(iptablesFor(address), fmt.Sprintf("%s -d %s -j RETURN", chain, address.WithZone(""))))
	}
	_, err := n.script(ctx, commands...)
	return err
}

func iptablesFor(address netip.Addr) string {
	if address.Is6() {
		return "ip6tables -w"
	}
	return "iptables -w"
}

func ensureRule(tool, add, rule string) string {
	return fmt.Sprintf("%[1]s -C %[3]s 2>/dev/null || %[1]s %[2]s %[3]s", tool, add, rule)
}

// blackholeState sums up both IP families.
type blackholeState struct {
	hooks, drops int
	packets      uint64
}

func (n Node) blackholeState(ctx context.Context) (blackholeState, error) {
	// A kernel may lack IPv6.
	saved, err := n.script(ctx, "iptables-save -c -t filter", "ip6tables-save -c -t filter 2>/dev/null || true")
	if err != nil {
		return blackholeState{}, err
	}
	return parseBlackhole(saved), nil
}

// parseBlackhole reads the lines of `iptables-save -c`, such as "[3:180] -A CHAIN -d 10.0.0.0/24 -j DROP".
func parseBlackhole(saved string) blackholeState {
	var state blackholeState
	for line := range strings.Lines(saved) {
		fields := strings.Fields(line)
		if len(fields) < 5 || fields[1] != "-A" {
			continue
		}
		switch from, target := fields[2], fields[len(fields)-1]; {
		case from == "OUTPUT" && target == chain:
			state.hooks++
		case from == chain && target == "DROP":
			state.drops++
			count, _, _ := strings.Cut(strings.TrimPrefix(fields[0], "["), ":")
			if packets, err := strconv.ParseUint(count, 10, 64); err == nil {
				state.packets += packets
			}
		}
	}
	return state
}
