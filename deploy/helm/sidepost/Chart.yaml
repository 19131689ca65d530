apiVersion: v2
name: sidepost
description: Adds Sidepost, the outbox and inbox sidecar, to a pod of your own chart
type: library
version: 0.2.0
kubeVersion: ">=1.29.0-0"
