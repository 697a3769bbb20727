// Package store keeps the latest report of a gate in a ConfigMap, where it outlasts the gate's pod.
package store

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"probe-conformance/internal/report"
)

// Name is the ConfigMap's.
const Name = "probe-conformance-report"

const (
	key = report.FileName + ".gz"
	// A ConfigMap holds 1 MiB.
	mostBytes      = 1000 << 10
	mostUnpacked   = 64 << 20
	requestTimeout = 30 * time.Second
)

// Save replaces the stored report. One that does not fit goes without its timelines and measurements.
func Save(ctx context.Context, client kubernetes.Interface, namespace string, r *report.Report) error {
	packed, err := pack(r.Normalized())
	if len(packed) > mostBytes {
		brief := r.Brief()
		brief.Notes = append(slices.Clone(brief.Notes), "The timelines and the sweep's measurements did not fit in a ConfigMap. The Job's log has them.")
		packed, err = pack(brief)
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stored := corev1apply.ConfigMap(Name, namespace).WithBinaryData(map[string][]byte{key: packed})
	_, err = client.CoreV1().ConfigMaps(namespace).Apply(ctx, stored, metav1.ApplyOptions{FieldManager: "probe-conformance", Force: true})
	return err
}

func pack(r *report.Report) ([]byte, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	err := cmp.Or(json.NewEncoder(zipped).Encode(r), zipped.Close())
	return packed.Bytes(), err
}

// Load reads the stored report.
func Load(ctx context.Context, client kubernetes.Interface, namespace string) (*report.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stored, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("namespace %s has no stored report: give the --namespace of the gate's Job, or look at that Job's log", namespace)
	} else if err != nil {
		return nil, fmt.Errorf("reading the ConfigMap %s: %w", Name, err)
	}
	var content []byte
	zipped, err := gzip.NewReader(bytes.NewReader(stored.BinaryData[key]))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(zipped, mostUnpacked))
	}
	var r *report.Report
	if err == nil {
		r, err = report.Parse(content)
	}
	if err != nil {
		return nil, fmt.Errorf("the ConfigMap %s holds no report that this release can read (%w): run the gate again", Name, err)
	}
	return r, nil
}
