package control

import (
	"context"
	"io"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
	httpstreamspdy "k8s.io/streaming/pkg/httpstream/spdy"
)

// Tunnel is one forwarded connection to loopback inside a pod. It is used directly, since client-go's forwarder would
// open a local port for it.
type Tunnel struct {
	Data httpstream.Stream
	// Ended gets the runtime's complaint, which is empty if it had none, when the connection is over.
	Ended      chan string
	connection httpstream.Connection
}

// Close ends the port-forward.
func (t *Tunnel) Close() {
	_ = t.Data.Reset()
	_ = t.connection.Close()
}

// OpenTunnel returns when ctx ends, which client-go's dialers do not.
func OpenTunnel(ctx context.Context, config *rest.Config, namespace, pod string, port int) (*Tunnel, error) {
	type dialled struct {
		tunnel *Tunnel
		err    error
	}
	result := make(chan dialled)
	go func() {
		t, err := dial(config, namespace, pod, port)
		select {
		case result <- dialled{t, err}:
		case <-ctx.Done():
			if err == nil {
				t.Close()
			}
		}
	}()
	select {
	case r := <-result:
		return r.tunnel, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Connect opens a port-forward's connection, with no stream on it yet.
// It leads through the kubelet to the container runtime.
func Connect(config *rest.Config, namespace, pod string) (httpstream.Connection, error) {
	client, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	url := client.RESTClient().Post().Resource("pods").Namespace(namespace).Name(pod).SubResource("portforward").URL()
	transport, upgrader, err := spdyTransport(config)
	if err != nil {
		return nil, err
	}
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, config)
	if err != nil {
		return nil, err
	}
	// Every API server speaks SPDY, but some proxies in front of one pass only WebSockets.
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	dialer := portforward.NewFallbackDialerForStreaming(direct, webSocket, func(err error) bool {
		return !apierrors.IsForbidden(err)
	})
	connection, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	return connection, err
}

func dial(config *rest.Config, namespace, pod string, port int) (*Tunnel, error) {
	connection, err := Connect(config, namespace, pod)
	if err != nil {
		return nil, err
	}
	open := func(streamType string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return connection.CreateStream(headers)
	}
	failures, err := open(corev1.StreamTypeError)
	var data httpstream.Stream
	if err == nil {
		data, err = open(corev1.StreamTypeData)
	}
	if err != nil {
		_ = connection.Close()
		return nil, err
	}
	t := &Tunnel{Data: data, Ended: make(chan string, 1), connection: connection}
	go func() {
		complaint, _ := io.ReadAll(failures)
		t.Ended <- string(complaint)
	}()
	return t, nil
}

// spdyTransport honours the config's own dialer, which client-go's upgrades ignore.
// A kind cluster in the private container engine can be reached only through that dialer.
func spdyTransport(config *rest.Config) (http.RoundTripper, spdy.Upgrader, error) {
	if config.Dial == nil {
		return spdy.RoundTripperFor(config)
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, nil, err
	}
	upgrader, err := httpstreamspdy.NewRoundTripperWithConfig(httpstreamspdy.RoundTripperConfig{
		UpgradeTransport: &http.Transport{DialContext: config.Dial, TLSClientConfig: tlsConfig},
	})
	if err != nil {
		return nil, nil, err
	}
	transport, err := rest.HTTPWrappersForConfig(config, upgrader)
	return transport, spdy.NewUpgraderForStreaming(upgrader), err
}
