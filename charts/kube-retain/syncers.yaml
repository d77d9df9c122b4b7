# The syncer presets, as globs. The chart reads this file and the binary is compiled with it.
# `people` are the field managers of a person in the syncer's UI, whose changes are local.
karmada:
  users:
    - system:serviceaccount:karmada-cluster:karmada-*
    - system:serviceaccount:karmada-system:*
  managers: [karmada-controller-manager, karmada-agent]
argocd:
  users:
    - system:serviceaccount:argocd:argocd-application-controller
    - system:serviceaccount:kube-system:argocd-manager
  managers: [argocd-controller, argocd-application-controller]
  people: [argocd-server]
flux:
  users:
    - system:serviceaccount:flux-system:kustomize-controller
    - system:serviceaccount:flux-system:helm-controller
  managers: [kustomize-controller, helm-controller]
fleet:
  users:
    - system:serviceaccount:cattle-fleet-system:fleet-agent
    - system:serviceaccount:cattle-fleet-system:fleet-default
    - system:serviceaccount:cattle-fleet-local-system:fleet-agent
    - system:serviceaccount:cattle-fleet-local-system:fleet-default
  managers: [fleetagent]
ocm:
  users:
    - system:serviceaccount:open-cluster-management-agent:klusterlet-work-sa
  managers: [work-agent*]
