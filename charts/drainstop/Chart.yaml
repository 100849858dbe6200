apiVersion: v2
name: drainstop
description: Stop Kubernetes pods without dropping requests
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.29.0-0"
