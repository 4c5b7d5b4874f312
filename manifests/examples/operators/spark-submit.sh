#!/bin/sh
# The driver starts by itself; its four executors start together.
spark-submit --master "k8s://$API_SERVER" --deploy-mode cluster \
  --conf spark.kubernetes.container.image=spark \
  --conf spark.kubernetes.scheduler.name=muster \
  --conf spark.executor.instances=4 \
  --conf spark.kubernetes.executor.label.muster.dev/gang="pi-$(date +%s)" \
  --conf spark.kubernetes.executor.label.muster.dev/min-count=4 \
  local:///opt/spark/examples/src/main/python/pi.py
