#!/bin/sh
# Four executors start together, and up to twelve more come and go one by one.
# minExecutors must not be below min-count, or Spark may never make enough.
spark-submit --master "k8s://$API_SERVER" --deploy-mode cluster \
  --conf spark.kubernetes.container.image=spark \
  --conf spark.kubernetes.scheduler.name=muster \
  --conf spark.dynamicAllocation.enabled=true \
  --conf spark.dynamicAllocation.shuffleTracking.enabled=true \
  --conf spark.dynamicAllocation.minExecutors=4 \
  --conf spark.dynamicAllocation.maxExecutors=16 \
  --conf spark.kubernetes.executor.label.muster.dev/gang="pi-$(date +%s)" \
  --conf spark.kubernetes.executor.label.muster.dev/min-count=4 \
  local:///opt/spark/examples/src/main/python/pi.py
