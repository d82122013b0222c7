# docs/reference/helm.md is the guide. With no values, this installs a trial with its own PostgreSQL, Redis and store.
# An unknown or wrong value fails the render, with its name.

image:
  # Build it from the Containerfile, and push it where the cluster can pull it.
  repository: evenwire
  # Empty for the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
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

# Holds the sites and images that tenants publish. The API and the workers must share it, so with
# postgresql.existingSecret, give either `url` or `existingClaim`.
store:
  # A bucket, as s3://BUCKET or s3://BUCKET/PREFIX.
  url: ""
  # The URL of an S3-compatible server. Empty for Amazon's.
  endpoint: ""
  region: ""
  # A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Empty for the workload
  # identity that serviceAccount.annotations gives.
  existingSecret: ""
  # In place of a bucket: a PersistentVolumeClaim that is ReadWriteMany.
  existingClaim: ""
  # A trial's own volume. It keeps the API and the workers on one node.
  bundled:
    storage: 20Gi
    storageClass: ""

encryptionKeys:
  # A Secret that holds one key of 64 hex digits a line. Without one, the install makes one.
  # Workers do not get it.
  existingSecret: ""
  existingSecretKey: encryption-keys

api:
  replicas: 2
  # A kubernetes.io/tls Secret. With one, the pods themselves speak TLS. Behind httpRoute or
  # ingress they always do: without this Secret, the chart makes a certificate.
  tlsSecret: ""
  # Listen on IPv6 as well as IPv4.
  ipv6: false
  # Uploads are spooled on the node's disk, not held in memory.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

worker:
  # Keep at least one: a worker also runs the sweeps and the repoint hook.
  replicas: 1
  # Jobs that one pod runs at once. Each holds a whole corpus in memory, so size `resources` for
  # the largest one.
  processes: 2
  # How long running jobs may take to finish when a pod stops. After that they run again elsewhere.
  terminationGracePeriodSeconds: 600
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}

# Evenwire's gateways, through which browsers read. docs/gateways.md is their guide.
gateway:
  # Where browsers reach them, such as https://sites.example.org. Each service gets a name under
  # it. Set this and `endpoint` also for gateways that run outside the cluster.
  url: ""
  # The HOST:PORT at which `gpace connect` reaches them over UDP. Empty for no relay of UDP.
  endpoint: ""

  # Runs them in this release. The API must speak TLS: see api.tlsSecret.
  enabled: false
  replicas: 2
  # A Secret that holds a token with the role gateway, under the key `token`.
  tokenSecret: ""
  # A kubernetes.io/tls Secret, usually for every name under `url`. ACME covers those that it lacks.
  tlsSecret: ""
  acme:
    # The URL of an ACME server's directory. Giving one agrees to its terms.
    directory: ""
    email: ""
  # With api.tlsSecret, set either or both of these two, so that gateways can verify the API.
  # A URL whose name is in that certificate. Empty for the Service's.
  apiUrl: ""
  # A ConfigMap that holds the certificate's CA as ca.crt. Empty for the system's CAs.
  apiCaConfigMap: ""
  # Further options of evenwire-gateway, without their dashes, such as {address-sockets: 256}.
  options: {}
  # One Service has the port of `url` and port 80. Another has the UDP port of `endpoint`.
  service:
    type: LoadBalancer
    ipv6: false
    annotations: {}
    udpAnnotations: {}
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 2Gi}

# For the jobs that make Secrets and migrate the schema, the wait for the schema, and the toolbox.
jobs:
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}

# An idle pod with the database, the store and the keys, for `evenwire backup` and `evenwire restore`.
toolbox:
  enabled: false

# debug, info or warning.
logLevel: info
# The Keystone whose tokens the API accepts, if any.
keystoneUrl: ""
# DOMAIN:PORT, under which services get their default names.
serviceDomain: ""

# The program that points a service's name at a host. Give it with --set-file.
repointHook:
  script: ""
  # A Secret whose keys become variables of the worker pods, for the script's credentials.
  existingSecret: ""

service:
  # Any other type needs api.tlsSecret, and publishes every path, /metrics included.
  type: ClusterIP
  port: 8470
  annotations: {}

# Publishes /v1, /console and /openapi.json through a Gateway. It needs Gateway API 1.4 or later,
# and a controller that supports BackendTLSPolicy and request timeouts.
httpRoute:
  enabled: false
  # The name by which hosts and tenants reach the API.
  host: ""
  # Listeners, as {name: GATEWAY, namespace: NAMESPACE, sectionName: LISTENER}. Name only HTTPS
  # listeners, because tokens and client keys cross this route.
  parentRefs: []
  # With api.tlsSecret, set either or both of these two, so that the Gateway can verify the pods.
  # The name in that certificate. Empty for the Service's, as in evenwire-api.NAMESPACE.svc.
  backendHost: ""
  # A ConfigMap that holds the certificate's CA as ca.crt. Empty for the Gateway's system CAs.
  backendCaConfigMap: ""
  annotations: {}

# Publishes the same paths through an Ingress, for a cluster with no Gateway API. The chart sets
# the annotations of ingress-nginx, which is retired. Both may be enabled while you move over.
ingress:
  enabled: false
  className: ""
  host: ""
  # Empty for the controller's own certificate.
  tlsSecret: ""
  annotations: {}

# Lets only one API pod, and one gateway, be evicted at a time.
podDisruptionBudget:
  enabled: true

# Opens only the API's and the gateways' ports, and the bundled servers' to Evenwire's own pods.
networkPolicy:
  enabled: true
  # Peers that may reach the API, and the gateways' metrics. Empty for all. Include the proxies of
  # httpRoute or ingress, and Prometheus. The release's own gateways are always let in.
  apiFrom: []
  # Egress rules, for your own servers, the bucket, Keystone and the hook.
  # If there are any, the control plane's pods reach only those, DNS and the bundled servers.
  egress: []

# serviceMonitor and prometheusRule need the Prometheus Operator. Give them the labels that your
# Prometheus selects. The rules are those of files/*alerts.yml, for this release alone.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

serviceAccount:
  # For a cloud's workload identity. Pods get no Kubernetes token.
  annotations: {}

# For every pod.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# For the pods of Evenwire's image. Set these to null where the cluster assigns them.
# The bundled servers run as 999.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001

# For the pods that use the database: further settings, or a CA's certificate.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
