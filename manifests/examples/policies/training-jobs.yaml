# Sends the Jobs of some namespaces to Muster, and lets them survive an eviction. It needs Kubernetes 1.36 or later.
# Choose a namespace with: kubectl label namespace NAME example.com/training=true
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: muster-training-jobs
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - apiGroups: [batch]
      apiVersions: [v1]
      resources: [jobs]
      operations: [CREATE]  # Neither field can be changed later.
  matchConditions:
  # The API server has filled in default-scheduler by now.
  - name: no-other-scheduler
    expression: object.spec.template.spec.?schedulerName.orValue('default-scheduler') in ['default-scheduler', 'muster']
  # An operator's Job is only a part of its workload, and the operator decides what a failure means.
  - name: no-operator
    expression: object.metadata.?ownerReferences.orValue([]).all(owner, !owner.?controller.orValue(false) || owner.kind == 'CronJob')
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |
        [JSONPatch{op: 'add', path: '/spec/template/spec/schedulerName', value: 'muster'}]
  # Kubernetes allows a podFailurePolicy only with restartPolicy Never and podReplacementPolicy Failed.
  - patchType: JSONPatch
    jsonPatch:
      expression: |
        has(object.spec.podFailurePolicy) || object.spec.template.spec.?restartPolicy.orValue('') != 'Never' ? [] : [
          JSONPatch{op: 'add', path: '/spec/podReplacementPolicy', value: 'Failed'},
          JSONPatch{op: 'add', path: '/spec/podFailurePolicy', value: Object.spec.podFailurePolicy{
            rules: [Object.spec.podFailurePolicy.rules{
              action: 'Ignore',
              onPodConditions: [Object.spec.podFailurePolicy.rules.onPodConditions{type: 'DisruptionTarget', status: 'True'}]
            }]
          }}
        ]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: muster-training-jobs
spec:
  policyName: muster-training-jobs
  matchResources:
    namespaceSelector:
      matchLabels:
        example.com/training: "true"
