# enforce patches writes. audit only reports what it would keep, fails open, and is also sent the usual other kinds.
mode: enforce

# Whose writes are reviewed. These values give both the server's flags and the webhook's matchConditions.
syncers:
  karmada: true
  argocd: false
  flux: false
  fleet: false
  ocm: false
  # Globs. Any match counts. Name the field manager of each user that you add.
  users: []
  groups: []
  managers: []

# Built-in rules to turn off: restart-stamps, reload-markers, replicas, revision, empty-structs.
disabledRules: []
# Remember the hub's last manifest, in the annotation kube-retain.dev/baseline of each covered object.
baseline: true
# Try each merge as a dry-run update, so that a kept value gives way and never gets a write refused. This grants update on
# the usual kinds, with an admission policy that limits it to dry runs. Before Kubernetes 1.30 both are left out.
checkMerges: true
# How far ahead a RetentionHold may end. All durations here are in s, m or h.
maxHold: 24h
# Retain the replicas of a HorizontalPodAutoscaler's or KEDA ScaledObject's target even without the label.
retainAutoscaled: false
# Obey skip and keep annotations that were set in this cluster.
trustLocalAnnotations: false
# Record Events on the objects.
events: true
# Let every authenticated user read the policies and this release's flags, extraEnv included. Without that, status and
# explain show a namespace's team fewer rules than they show an administrator.
everyoneReadsRules: true
# Whole RetentionPolicy or Karmada ResourceInterpreterCustomization documents, as objects or as text.
policies: []

webhook:
  # Fail, because a syncer retries, whereas a lost value is lost for good. Audit mode always uses Ignore.
  failurePolicy: Fail
  # Short, because one slow member holds up Karmada's whole fleet. A local update waits one second at most.
  timeoutSeconds: 3
  # Deployments, StatefulSets, DaemonSets and the kinds of policies and holds are always reviewed. List here those that only
  # built-in rules or keep annotations serve, such as {apiGroups: [""], apiVersions: [v1], resources: [configmaps]}.
  extraRules: []
  # Namespaces to leave out besides kube-system and the release's.
  excludedNamespaces: []
  # Review only objects with such labels.
  objectSelector: {}

certificates:
  # self, certManager or existingSecret.
  source: self
  # For self and certManager. Each is renewed after two thirds of its life. cert-manager needs at least 1h.
  lifetime: 2160h
  caLifetime: 43800h
  # For certManager: an issuer that fills in ca.crt. Without one, the chart adds a CA of its own.
  issuerRef: {}
  # For existingSecret: a Secret with tls.crt and tls.key, and the PEM of its CA.
  secretName: ""
  caBundle: ""
  # The PEM of a CA. If set, the API server must present a client certificate from it.
  clientCA: ""

crds:
  # Install and upgrade the CRDs. They stay on uninstall, with all policies and holds.
  install: true

karmada:
  # Install on a hub with Karmada 1.12 or later, for all its members. Leave out Helm's --wait: a hub runs no pods.
  hub: false
  # Which members get it. Empty means all. The CRDs go to every member in any case.
  clusterAffinity: {}
  # The kinds for which the hub gets a retention script. Karmada allows one for each kind.
  retainedKinds: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration, Secret, ClusterRole]

monitoring:
  # prometheus.io/* annotations on the pods.
  scrapeAnnotations: true
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
    # Label matchers for every query, such as cluster="eu-1".
    selector: ""
    # Also alert when the pods have run for a day and seen no syncer's write at all.
    noSyncerWrites: false
    # Also alert when local fields keep being overwritten.
    reverts: false
    # Alert for each object in which a local value holds back a change from the hub.
    heldBack: true
    # Also alert for each object that has kept a local change for longer than this, such as 168h.
    keptLongerThan: ""
  dashboard:
    # A ConfigMap for Grafana's sidecar.
    enabled: false
    labels:
      grafana_dashboard: "1"

image:
  repository: kube-retain
  # Defaults to the chart's appVersion. A digest takes the tag's place.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
# Private GKE clusters reach pods on 443 and 10250 only. On EKS Fargate 10250 is the kubelet's, so use 10260.
# With hostNetwork, choose ports that are free on the nodes.
port: 10250
metricsPort: 8080
hostNetwork: false
# How long a pod goes on answering after it is told to stop.
shutdownDelaySeconds: 5
log:
  level: info
  format: json

service:
  port: 443
  # Empty means the cluster's primary family, IPv4 or IPv6, which is what the pods listen on.
  ipFamilies: []

networkPolicy:
  enabled: false
  # Peers that may reach each port. Empty means all: on hosted clusters no selector matches the API server.
  webhookFrom: []
  metricsFrom: []

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The requests cover ordinary load. The limit covers two runaway scripts and a flood of the largest reviews.
resources:
  requests:
    cpu: 20m
    memory: 32Mi
  limits:
    memory: 512Mi

# Set runAsUser and runAsGroup to null on OpenShift.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Empty spreads the pods over nodes.
topologySpreadConstraints: []
# These two win over the labels and annotations that keep the pods out of Istio, Linkerd, Kuma and Consul.
podAnnotations: {}
podLabels: {}
extraEnv: []
fullnameOverride: ""
