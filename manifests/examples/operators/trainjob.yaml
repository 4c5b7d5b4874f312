# Its gangs are those of the JobSet that it becomes. Put schedulerName in the runtime's pod templates.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: train
spec:
  runtimeRef:
    name: torch-on-muster
  trainer:
    numNodes: 4
