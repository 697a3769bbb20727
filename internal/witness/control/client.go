// Package control sends commands to a witness by port-forward, which works where probes and pod traffic do not.
package control

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"probe-conformance/internal/witness/wire"
)

const callTimeout = 45 * time.Second

// Client talks to one container. It connects on first use, and again after an error.
type Client struct {
	config    *rest.Config
	namespace string
	pod       string
	port      int

	mu     sync.Mutex
	tunnel *Tunnel
}

// New returns a client for the witness whose control port is port.
func New(config *rest.Config, namespace, pod string, port int) *Client {
	return &Client{config: config, namespace: namespace, pod: pod, port: port}
}

// SetRule changes how the witness answers.
func (c *Client) SetRule(ctx context.Context, rule wire.Rule) (wire.Ack, error) {
	return call[wire.Ack](ctx, c, wire.RulePath, rule)
}

// Exit ends one boot of the witness.
func (c *Client) Exit(ctx context.Context, exit wire.Exit) (wire.Ack, error) {
	return call[wire.Ack](ctx, c, wire.ExitPath, exit)
}

// Connect has the witness open connections.
func (c *Client) Connect(ctx context.Context, connect wire.Connect) ([]wire.Attempt, error) {
	reply, err := call[wire.Connections](ctx, c, wire.ConnectPath, connect)
	return reply.Attempts, err
}

// Resolve has the witness ask the cluster's DNS.
func (c *Client) Resolve(ctx context.Context, resolve wire.Resolve) ([]wire.Resolution, error) {
	reply, err := call[wire.Resolutions](ctx, c, wire.ResolvePath, resolve)
	return reply.Answers, err
}

// Measure tells the witness which paths to keep trying, and collects the tries that have ended.
func (c *Client) Measure(ctx context.Context, measure wire.Measure) (wire.Measured, error) {
	return call[wire.Measured](ctx, c, wire.MeasurePath, measure)
}

// Close ends the port-forward.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop()
}

func (c *Client) drop() {
	if c.tunnel != nil {
		c.tunnel.Close()
		c.tunnel = nil
	}
}

func call[Reply, Command any](ctx context.Context, c *Client, path string, command Command) (Reply, error) {
	var reply Reply
	body, err := json.Marshal(command)
	if err != nil {
		return reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()

	reused := c.tunnel != nil
	answer, err := c.exchange(ctx, path, body)
	if err != nil && reused && ctx.Err() == nil {
		answer, err = c.exchange(ctx, path, body) // the container may have restarted since the last call
	}
	if err != nil {
		return reply, fmt.Errorf("port-forward to pod %s: %w", c.pod, err)
	}
	return reply, json.Unmarshal(answer, &reply)
}

func (c *Client) exchange(ctx context.Context, path string, body []byte) (answer []byte, err error) {
	if c.tunnel == nil {
		if c.tunnel, err = OpenTunnel(ctx, c.config, c.namespace, c.pod, c.port); err != nil {
			return nil, err
		}
		go closeOnComplaint(c.tunnel)
	}
	stop := context.AfterFunc(ctx, c.tunnel.Close)
	defer func() {
		if !stop() || err != nil {
			c.drop()
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://witness"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if err := request.Write(c.tunnel.Data); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(c.tunnel.Data), request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if answer, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the witness refused: %s", bytes.TrimSpace(answer))
	}
	return answer, err
}

// closeOnComplaint ends a wait for an answer that will never come.
func closeOnComplaint(t *Tunnel) {
	if <-t.Ended != "" {
		t.Close()
	}
}
