# The shipped manifests without their pods, which would take room on the test
# nodes. Muster runs as a local process, under the same ServiceAccount.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../../manifests/base
replicas:
- name: muster-scheduler
  count: 0
