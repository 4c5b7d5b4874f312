apiVersion: v2
name: muster
description: A gang scheduler for Kubernetes, which runs beside the cluster's own.
type: application
version: 0.1.0
kubeVersion: ">=1.34.0-0"
keywords: [scheduler, gang-scheduling, batch, gpu]
