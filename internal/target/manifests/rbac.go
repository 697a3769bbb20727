// Package manifests writes the objects that let the gate run with few rights, or inside a cluster.
package manifests

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"probe-conformance/internal/target"
	"probe-conformance/internal/target/store"
)

// Name is that of the service account, its roles, the Job and, where none is given, their namespace.
const Name = "probe-conformance"

// RBAC is a service account with the rights that the gate needs: inside one namespace, or else to make its own.
// With roleOnly it gets nothing outside the namespace, and so cannot sweep the nodes.
func RBAC(namespace string, roleOnly bool) []runtime.Object {
	home := cmp.Or(namespace, Name)
	account := &corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: metav1.ObjectMeta{Name: Name, Namespace: home}}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: Name, Namespace: home}}
	clusterWide := func(roleName string, rules []target.Right) []runtime.Object {
		meta := metav1.ObjectMeta{Name: roleName}
		return []runtime.Object{
			&rbacv1.ClusterRole{TypeMeta: rbacKind("ClusterRole"), ObjectMeta: meta, Rules: policy(rules)},
			&rbacv1.ClusterRoleBinding{TypeMeta: rbacKind("ClusterRoleBinding"), ObjectMeta: meta, Subjects: subjects, RoleRef: roleRef("ClusterRole", roleName)},
		}
	}
	inNamespaces := slices.Concat(target.EssentialRights, target.SpecRights, target.HelpfulRights, target.PolicyRights)
	inHome := func(rules ...rbacv1.PolicyRule) []runtime.Object {
		storing := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{store.Name}, Verbs: []string{"get", "create", "patch"}}
		return []runtime.Object{
			account,
			&rbacv1.Role{TypeMeta: rbacKind("Role"), ObjectMeta: account.ObjectMeta, Rules: append(rules, storing)},
			&rbacv1.RoleBinding{TypeMeta: rbacKind("RoleBinding"), ObjectMeta: account.ObjectMeta, Subjects: subjects, RoleRef: roleRef("Role", Name)},
		}
	}
	switch {
	case namespace == "":
		own := &corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: home}}
		return slices.Concat([]runtime.Object{own}, inHome(), clusterWide(Name, slices.Concat(target.NamespaceRights, target.NodeRights, inNamespaces)))
	case roleOnly:
		return inHome(policy(inNamespaces)...)
	}
	return append(inHome(policy(inNamespaces)...), clusterWide(Name+"-nodes-"+namespace, target.NodeRights)...)
}

func rbacKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

func roleRef(kind, roleName string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: roleName}
}

func policy(rights []target.Right) (rules []rbacv1.PolicyRule) {
	for _, right := range target.MergeRights(rights) {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{right.Group}, Resources: []string{right.Resource}, Verbs: right.Verbs})
	}
	return rules
}

// Write prints objects as YAML documents.
func Write[Object any](out io.Writer, objects ...Object) error {
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "---\n%s", document); err != nil {
			return err
		}
	}
	return nil
}
