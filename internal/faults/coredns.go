package faults

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	corefileKey = "Corefile"
	// The original is kept in the cluster, so that undoing needs no memory of injecting.
	originalKey = "Corefile.original"
)

// Corefile is a change to the configuration of the cluster's DNS.
type Corefile struct {
	edits []corefileEdit
}

type corefileEdit struct {
	find    *regexp.Regexp
	replace string
}

var ttlLine = regexp.MustCompile(`(?m)^([ \t]*)ttl \d+$`)

// The changes.
var (
	// StaleDNS caches answers of both kinds for five minutes.
	StaleDNS = Corefile{[]corefileEdit{
		{ttlLine, "${1}ttl 300"},
		{regexp.MustCompile(`(?m)^([ \t]*)cache\b[^{\n]*(\{[^}]*\})?`), "${1}cache 300"},
	}}
	// DNSHidesEmptyServices denies that a Service exists while it has no ready endpoint.
	DNSHidesEmptyServices = Corefile{[]corefileEdit{{ttlLine, "${0}\n${1}ignore empty_service"}}}
	// DNSWithoutEndpoints stops watching endpoints, which is a way to save memory.
	DNSWithoutEndpoints = Corefile{[]corefileEdit{{ttlLine, "${0}\n${1}noendpoints"}}}
)

// ClusterWide is true.
func (Corefile) ClusterWide() bool { return true }

func (c Corefile) apply(corefile string) (string, error) {
	for _, edit := range c.edits {
		if !edit.find.MatchString(corefile) {
			return "", fmt.Errorf("the Corefile is not kubeadm's: nothing in it matches %s", edit.find)
		}
		corefile = edit.find.ReplaceAllString(corefile, edit.replace)
	}
	return corefile, nil
}

func (c Corefile) inject(ctx context.Context, site Site) error {
	return reconfigureDNS(ctx, site, func(data map[string]string) (changed bool, err error) {
		if _, ok := data[originalKey]; !ok {
			data[originalKey] = data[corefileKey]
		}
		data[corefileKey], err = c.apply(data[originalKey])
		return true, err
	})
}

func (Corefile) undo(ctx context.Context, site Site) error {
	return reconfigureDNS(ctx, site, func(data map[string]string) (bool, error) {
		original, changed := data[originalKey]
		data[corefileKey] = original
		delete(data, originalKey)
		return changed, nil
	})
}

func reconfigureDNS(ctx context.Context, site Site, edit func(data map[string]string) (changed bool, err error)) error {
	configMaps := site.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	config, err := configMaps.Get(ctx, "coredns", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if config.Data[corefileKey] == "" {
		return errors.New("the coredns ConfigMap has no Corefile")
	}
	if changed, err := edit(config.Data); err != nil || !changed {
		return err
	}
	if _, err := configMaps.Update(ctx, config, metav1.UpdateOptions{}); err != nil {
		return err
	}
	return replaceDNSPods(ctx, site)
}

// replaceDNSPods is quicker than waiting for a reload, and empties the caches.
func replaceDNSPods(ctx context.Context, site Site) error {
	pods := site.Client.CoreV1().Pods(metav1.NamespaceSystem)
	selector := metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"}
	if err := pods.DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, selector); err != nil {
		return err
	}
	return settle(ctx, func(ctx context.Context) error {
		list, err := pods.List(ctx, selector)
		if err != nil {
			return err
		}
		if len(list.Items) == 0 {
			return errors.New("there is no CoreDNS pod")
		}
		for _, pod := range list.Items {
			if pod.DeletionTimestamp != nil || !isReady(pod) {
				return fmt.Errorf("pod %s is not yet replaced by a ready one", pod.Name)
			}
		}
		return nil
	})
}

func isReady(pod corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}
