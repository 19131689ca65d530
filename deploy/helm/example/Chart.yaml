apiVersion: v2
name: orders
description: The demo's orders service with a Sidepost sidecar, as a Deployment and as a Job
version: 0.2.0
dependencies:
  - name: sidepost
    version: 0.2.0
    repository: file://../sidepost
