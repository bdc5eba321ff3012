# NATS, four workers and a nightly sweep. Build the image from the Containerfile beside this, put its name in
# both `image: sitemend` lines and your site in `url`, then:
#   kubectl create secret generic sitemend-nats --from-literal=token="t$(openssl rand -hex 24)"
#   kubectl apply -f kubernetes-workers.yaml
apiVersion: v1
kind: ConfigMap
metadata: { name: sitemend }
data:
  nats.conf: |
    jetstream { store_dir: /store }
    authorization { token: $NATS_TOKEN }
  worker.toml: |
    [render]
    tabs = 4
    sandbox = false    # Chrome's own sandbox does not start in an unprivileged container

    [workers]
    nats = "nats://sitemend-nats:4222"
    token = { env = "NATS_TOKEN" }
  site.toml: |
    extends = "worker.toml"
    url = "https://example.com"
    state = "/state/ledger"

    [workers]
    in-flight = 32
    wait = "5min"
---
apiVersion: v1
kind: Service
metadata: { name: sitemend-nats }
spec:
  selector: { app: sitemend-nats }
  ports: [{ port: 4222 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: sitemend-nats }
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector: { matchLabels: { app: sitemend-nats } }
  template:
    metadata: { labels: { app: sitemend-nats } }
    spec:
      automountServiceAccountToken: false
      containers:
        - name: nats
          image: nats:2.10
          args: [--config, /config/nats.conf]
          env:
            - { name: NATS_TOKEN, valueFrom: { secretKeyRef: { name: sitemend-nats, key: token } } }
          readinessProbe: { tcpSocket: { port: 4222 } }
          volumeMounts:
            - { name: config, mountPath: /config }
            - { name: store, mountPath: /store }
      volumes:
        - { name: config, configMap: { name: sitemend } }
        # A sweep queues its pages again if the store is lost.
        - { name: store, emptyDir: {} }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: sitemend-worker }
spec:
  replicas: 4
  selector: { matchLabels: { app: sitemend-worker } }
  template:
    metadata: { labels: { app: sitemend-worker } }
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 90
      securityContext: { runAsNonRoot: true, runAsUser: 1000, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: worker
          image: sitemend
          args: [worker, --config, /config/worker.toml]
          env:
            - { name: NATS_TOKEN, valueFrom: { secretKeyRef: { name: sitemend-nats, key: token } } }
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 3Gi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: config, mountPath: /config }
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - { name: config, configMap: { name: sitemend } }
        - { name: shared-memory, emptyDir: { medium: Memory } }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: sitemend-state }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 10Gi } }
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: sitemend-sweep }
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: { runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000 }
          containers:
            # It exits 1 while there are findings. The CMS's secret, if there is one, goes here and not to the workers.
            - name: sweep
              image: sitemend
              args: [sweep, --config, /config/site.toml]
              env:
                - { name: NATS_TOKEN, valueFrom: { secretKeyRef: { name: sitemend-nats, key: token } } }
              resources: { requests: { cpu: "1", memory: 2Gi } }
              volumeMounts:
                - { name: config, mountPath: /config }
                - { name: state, mountPath: /state }
          volumes:
            - { name: config, configMap: { name: sitemend } }
            - { name: state, persistentVolumeClaim: { claimName: sitemend-state } }
