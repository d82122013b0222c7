apiVersion: v2
name: evenwire
description: The Evenwire control plane, which places guests and pushes schedules to HyPace hosts
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
