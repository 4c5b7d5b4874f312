- apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  metadata: {name: pi}
  spec:
    mainApplicationFile: pi.py
    memoryOverheadFactor: "0.2"
    sparkConf: {spark.memory.offHeap.enabled: "true", spark.memory.offHeap.size: 1g}
    dynamicAllocation: {enabled: true, minExecutors: 2}
    executor:
      instances: 3
      coreRequest: 500m
      memory: 4g
      gpu: {name: example.com/gpu, quantity: 1}
      sidecars: [{name: log, resources: {requests: {cpu: 100m}}}]
      template: {spec: {nodeSelector: {pool: spot}}}
- {kind: Pod, metadata: {name: driver, labels: {spark-role: driver}, ownerReferences: [{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, name: pi, uid: pi, controller: true}]}}
