# The driver starts only if its three executors fit too, and their room is held for them.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: pi
spec:
  type: Python
  mode: cluster
  sparkVersion: 4.1.0
  image: spark
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  driver:
    schedulerName: muster
    serviceAccount: spark-operator-spark
    cores: 1
    memory: 1g
  executor:
    schedulerName: muster
    instances: 3
    cores: 1
    memory: 4g
    gpu:
      name: nvidia.com/gpu
      quantity: 1
