# The syncer presets, as globs. The chart reads this file and the binary is compiled with it.
#
# users         Their requests are the syncer's.
# managers      Their fields are the hub's.
# impersonates  It may write as any user, so a request that names one of its managers is the syncer's too.
# people        The field managers of a person in its user interface, whose changes are local.
#
# These hold whichever presets are on, since a syncer in another namespace is configured by its user:
# sharedUsers   Users that its user interface writes as too.
# reconcilers   Users and managers that write again by themselves, and stall all their objects over one refusal.
# diffCachers   Managers that cache the answer to a dry run, and take a failed one for no difference.
# clientSideAppliers  Managers whose every patch is a client-side apply.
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
  impersonates: true
  people: [argocd-server]
  sharedUsers: ["*argocd*"]
  reconcilers: ["*argocd-controller", "*argocd-application-controller", "*argocd-manager"]
  diffCachers: [argocd-controller]
  clientSideAppliers: [argocd-controller]
flux:
  users:
    - system:serviceaccount:flux-system:kustomize-controller
    - system:serviceaccount:flux-system:helm-controller
  managers: [kustomize-controller, helm-controller]
  impersonates: true
  reconcilers: ["*kustomize-controller"]
fleet:
  users:
    - system:serviceaccount:cattle-fleet-system:fleet-agent
    - system:serviceaccount:cattle-fleet-system:fleet-default
    - system:serviceaccount:cattle-fleet-local-system:fleet-agent
    - system:serviceaccount:cattle-fleet-local-system:fleet-default
  managers: [fleetagent]
  impersonates: true
ocm:
  users:
    - system:serviceaccount:open-cluster-management-agent:klusterlet-work-sa
  managers: [work-agent*]
  impersonates: true
