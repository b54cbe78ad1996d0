apiVersion: v2
name: sentinel
description: "An on-call incident investigator: a cited diagnosis, one approved rollback, a post-mortem"
type: application
version: 0.1.0
appVersion: 0.1.0
# For the `sleep` action of the preStop hook.
kubeVersion: ">=1.30.0-0"
