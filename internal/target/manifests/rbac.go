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
)

// name is that of the service account, its roles and, where none is given, its namespace.
const name = "probe-conformance"

// RBAC is a service account with the rights that the gate needs: inside one namespace, or else to make its own.
func RBAC(namespace string) []runtime.Object {
	home := cmp.Or(namespace, name)
	account := &corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: home}}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: home}}
	clusterWide := func(roleName string, rules []target.Right) []runtime.Object {
		meta := metav1.ObjectMeta{Name: roleName}
		return []runtime.Object{
			&rbacv1.ClusterRole{TypeMeta: rbacKind("ClusterRole"), ObjectMeta: meta, Rules: policy(rules)},
			&rbacv1.ClusterRoleBinding{TypeMeta: rbacKind("ClusterRoleBinding"), ObjectMeta: meta, Subjects: subjects, RoleRef: roleRef("ClusterRole", roleName)},
		}
	}
	inNamespaces := slices.Concat(target.EssentialRights, target.SpecRights, target.HelpfulRights)
	if namespace == "" {
		own := &corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: home}}
		return append([]runtime.Object{own, account}, clusterWide(name, slices.Concat(target.NamespaceRights, target.NodeRights, inNamespaces))...)
	}
	return append([]runtime.Object{
		account,
		&rbacv1.Role{TypeMeta: rbacKind("Role"), ObjectMeta: account.ObjectMeta, Rules: policy(inNamespaces)},
		&rbacv1.RoleBinding{TypeMeta: rbacKind("RoleBinding"), ObjectMeta: account.ObjectMeta, Subjects: subjects, RoleRef: roleRef("Role", name)},
	}, clusterWide(name+"-nodes-"+namespace, target.NodeRights)...)
}

func rbacKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

func roleRef(kind, roleName string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: roleName}
}

// policy has one rule a resource.
func policy(rules []target.Right) []rbacv1.PolicyRule {
	var merged []rbacv1.PolicyRule
	for _, rule := range rules {
		i := slices.IndexFunc(merged, func(p rbacv1.PolicyRule) bool { return p.Resources[0] == rule.Resource })
		if i < 0 {
			i, merged = len(merged), append(merged, rbacv1.PolicyRule{APIGroups: []string{rule.Group}, Resources: []string{rule.Resource}})
		}
		merged[i].Verbs = append(merged[i].Verbs, rule.Verbs...)
	}
	return merged
}

// Write prints objects as YAML documents.
func Write(out io.Writer, objects ...runtime.Object) error {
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
