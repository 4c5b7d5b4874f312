# List this under "components:" in an overlay of ../base, and set autoscaling.mode to Enabled
# in the scheduler's configuration. See docs/operators/autoscaling.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- autoscaling.yaml
