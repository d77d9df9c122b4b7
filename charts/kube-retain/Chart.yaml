apiVersion: v2
name: kube-retain
description: Keeps local changes when Karmada, Argo CD, Flux or another syncer writes over them
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.28.0-0"
keywords: [admission, karmada, gitops]
annotations:
  artifacthub.io/license: Apache-2.0
