# List this under "components:" in an overlay of ../base. It is not part of the
# base, because whoever applies it needs the right to create FlowSchemas.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- flowschema.yaml
