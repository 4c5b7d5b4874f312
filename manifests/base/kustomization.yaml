# Muster as a secondary scheduler, for pods with "schedulerName: muster".
#
# There is no "namespace:" here, because it would move the objects that have to
# be in kube-system.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- rbac.yaml
- deployment.yaml
- disruption-budget.yaml
- quota.yaml
configMapGenerator:
- name: muster-scheduler
  namespace: muster-system
  files: [config.yaml]
labels:
- pairs:
    app.kubernetes.io/name: muster
images:
- name: muster-scheduler
  newTag: latest
