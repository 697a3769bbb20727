package target

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// Credential is what a kubeconfig's plugin gave. The run lends it to the specs' processes, each of which would otherwise run the plugin again.
type Credential struct {
	Token string `json:"token,omitempty"`
	// Certificate and Key are in PEM.
	Certificate string `json:"certificate,omitempty"`
	Key         string `json:"key,omitempty"`
}

// roundTripper is a function as an http.RoundTripper.
type roundTripper struct {
	next http.RoundTripper
	do   func(*http.Request) (*http.Response, error)
}

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r.do(request) }

// WrappedRoundTripper lets client-go reach the transport beneath.
func (r roundTripper) WrappedRoundTripper() http.RoundTripper { return r.next }

// follow keeps the latest token, which client-go shows nowhere but in a request, and notes when the server stops taking it.
// It also has client-go try a request again after any 429 or 5xx, which it does only if the answer says when.
func (c *Connection) follow(next http.RoundTripper) http.RoundTripper {
	return roundTripper{next, func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil {
			return response, err
		}
		if response.StatusCode == http.StatusUnauthorized {
			c.rejectedSince.CompareAndSwap(nil, new(time.Now()))
			return response, nil
		}
		c.rejectedSince.Store(nil)
		c.token.Store(new(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")))
		passing := response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError
		if passing && response.Header.Get("Retry-After") == "" {
			response.Header.Set("Retry-After", "1")
		}
		return response, nil
	}}
}

// Credential is the plugin's latest, or nil if the kubeconfig has no plugin. The heartbeat's requests keep it fresh.
func (c *Connection) Credential() *Credential {
	if c.Config.ExecProvider == nil && c.Config.AuthProvider == nil {
		return nil
	}
	credential := &Credential{Token: ptr.Deref(c.token.Load(), "")}
	config, err := c.Config.TransportConfig()
	if err != nil || config.TLS.GetCertHolder == nil {
		return credential
	}
	if pair, err := config.TLS.GetCertHolder.GetCert(); err == nil && pair != nil {
		for _, certificate := range pair.Certificate {
			credential.Certificate += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
		}
		key, _ := x509.MarshalPKCS8PrivateKey(pair.PrivateKey) // crypto/tls loads no kind of key that this cannot write
		credential.Key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	}
	return credential
}

// RejectedFor is how long the server has answered nothing but 401.
func (c *Connection) RejectedFor() time.Duration {
	if since := c.rejectedSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

func borrow(config *rest.Config, lent *atomic.Pointer[Credential]) {
	config.ExecProvider, config.AuthProvider = nil, nil
	if credential := lent.Load(); credential.Certificate != "" {
		config.CertData, config.KeyData = []byte(credential.Certificate), []byte(credential.Key)
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper{next, func(request *http.Request) (*http.Response, error) {
			if token := lent.Load().Token; token != "" && request.Header.Get("Authorization") == "" {
				request = request.Clone(request.Context())
				request.Header.Set("Authorization", "Bearer "+token)
			}
			return next.RoundTrip(request)
		}}
	})
}
