# Built from the Dockerfile, and pushed to a registry of yours. See docs/kubernetes.md.
image: ""
imagePullSecrets: []

# An existing Secret with SIFTWELL_DATABASE_URL, SIFTWELL_BROKER_URL and SIFTWELL_SECRET_KEY.
secret: siftwell

# Any other variables, for every pod.
env:
  SIFTWELL_LOG_FORMAT: json

# Each process also takes image, nodeSelector, tolerations, serviceAccountName, volumes and volumeMounts.
api:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: "2", memory: 2Gi}

scheduler:
  replicas: 1
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: "2", memory: 2Gi}

# A pod runs a worker for each core of its limit, or for each of its GPUs.
workers:
  cpu:
    enabled: true
    replicas: 1  # Without autoscaling.
    minReplicas: 0
    maxReplicas: 10
    rowsPerPod: 1000000
    resources:
      requests: {cpu: "2", memory: 2Gi}
      limits: {cpu: "2", memory: 3Gi}
  gpu:
    enabled: false
    replicas: 1
    minReplicas: 0
    maxReplicas: 2
    rowsPerPod: 5000000
    resources:
      requests: {cpu: "4", memory: 8Gi}
      limits: {cpu: "4", memory: 12Gi, nvidia.com/gpu: 1}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

# KEDA reads the backlog from the API's /metrics.
autoscaling:
  enabled: false
  # An existing Secret whose key `token` is a service token that reaches all sources.
  tokenSecret: siftwell-metrics
  pollingSeconds: 15
  cooldownSeconds: 300
