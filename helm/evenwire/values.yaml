# docs/reference/helm.md is the guide. With no values, this installs a trial with its own PostgreSQL and Redis.

image:
  # Build it from the Containerfile, and push it where the cluster can pull it.
  repository: evenwire
  # Empty for the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

postgresql:
  # A Secret that holds a postgresql:// URL. Without one, the chart runs a server for trials.
  existingSecret: ""
  existingSecretKey: url
  bundled:
    image: postgres:15-bookworm
    storage: 8Gi
    storageClass: ""
    resources:
      requests: {cpu: 100m, memory: 256Mi}

redis:
  # A Secret that holds a redis:// or rediss:// URL. Without one, the chart runs a server for trials.
  existingSecret: ""
  existingSecretKey: url
  bundled:
    image: redis:7.2-bookworm
    resources:
      requests: {cpu: 10m, memory: 32Mi}

encryptionKeys:
  # A Secret that holds one key of 64 hex digits a line. Without one, the install makes one.
  existingSecret: ""
  existingSecretKey: encryption-keys

api:
  replicas: 2
  # A kubernetes.io/tls Secret. With one, the pods themselves speak TLS. Behind the Ingress they
  # always do: without one, the chart makes a certificate.
  tlsSecret: ""
  # Listen on IPv6 as well as IPv4.
  ipv6: false
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

worker:
  replicas: 1
  # Jobs that one pod runs at once. Each holds a whole corpus in memory.
  processes: 2
  # How long running jobs may take to finish when a pod stops. After that they run again elsewhere.
  terminationGracePeriodSeconds: 600
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}

# For the jobs that make Secrets and migrate the schema.
jobs:
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}

# An idle pod with the database and the keys, for `evenwire backup` and `evenwire restore`.
toolbox:
  enabled: false

logLevel: info
keystoneUrl: ""
# DOMAIN:PORT, under which services get their default names.
serviceDomain: ""

# The program that points a service's name at a host. Give it with --set-file.
repointHook:
  script: ""
  # A Secret whose keys become variables of the API pods, for the script's credentials.
  existingSecret: ""

service:
  type: ClusterIP
  port: 8470
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # Empty for the controller's own certificate.
  tlsSecret: ""
  annotations: {}

podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: true
  # Peers that may reach the API. Empty for all.
  apiFrom: []
  # Egress rules. If there are any, pods reach only those, DNS and the bundled servers.
  egress: []

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

serviceAccount:
  annotations: {}

# For every pod.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# For the pods of Evenwire's image. Set these to null where the cluster assigns them.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001

# For the pods that use the database: further settings, or a CA's certificate.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
