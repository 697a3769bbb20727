package cleanup

import (
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	metadatafake "k8s.io/client-go/metadata/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"probe-conformance/internal/target"
)

func object(kind, namespace, name, run string) *metav1.PartialObjectMetadata {
	o := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	if run != "" {
		o.Labels = map[string]string{target.RunLabel: run}
	}
	return o
}

func TestCleanUpDeletesOnlyWhatTheRunMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, scheme := NewWithT(t), metadatafake.NewTestScheme()
		g.Expect(metav1.AddMetaToScheme(scheme)).To(Succeed())
		objects := metadatafake.NewSimpleMetadataClient(scheme,
			object("Namespace", "", "probe-conformance-ours", "ours"),
			object("Namespace", "", "probe-conformance-other", "other"),
			object("Namespace", "", "a-copy-of-the-labels", "ours"),
			object("Service", "shared", "ours", "ours"),
			object("Service", "shared", "other", "other"),
			object("Service", "shared", "production", ""),
			object("Service", "elsewhere", "ours", "ours"),
		)
		var requests []string
		server := httptest.NewRecorder()
		client, err := kubernetes.NewForConfigAndClient(&rest.Config{}, &http.Client{Transport: roundTripper(func(r *http.Request) *http.Response {
			requests = append(requests, r.Method+" "+r.URL.Path+" "+r.URL.Query().Get("labelSelector"))
			return server.Result()
		})})
		g.Expect(err).NotTo(HaveOccurred())

		cleaner := &Cleaner{client: client, objects: objects}
		g.Expect(cleaner.Remove(t.Context(), Run{ID: "ours", Own: []string{"probe-conformance-ours"}, Borrowed: []string{"shared"}})).To(Succeed())
		var deleted, emptied []string
		for _, action := range objects.Actions() {
			if deletion, ok := action.(clienttesting.DeleteAction); ok {
				deleted = append(deleted, path.Join(deletion.GetNamespace(), deletion.GetName()))
			} else if action.GetVerb() == "delete-collection" {
				emptied = append(emptied, path.Join(action.GetNamespace(), action.GetResource().Resource))
			}
		}
		g.Expect(deleted).To(ConsistOf("probe-conformance-ours", "shared/ours"))
		g.Expect(emptied).To(HaveEach("probe-conformance-ours/events"))
		g.Expect(requests).To(ConsistOf("DELETE /api/v1/namespaces/probe-conformance-ours/pods " + target.RunLabel + "=ours"))
	})
}

type roundTripper func(*http.Request) *http.Response

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r), nil }
