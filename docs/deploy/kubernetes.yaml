# A dispatcher, and as many workers as the trainers need. First build and push the Dockerfile's image, put its
# name in the two `image` lines, and mount your data in the workers. Then:
#
#     kubectl create secret generic feedline --from-literal token="$(openssl rand -hex 16)"
#     kubectl apply --filename kubernetes.yaml
#
# Trainers take FEEDLINE_TOKEN from that secret, and FEEDLINE_DISPATCHER=feedline-dispatcher:5050.
apiVersion: v1
kind: Service
metadata:
  name: feedline-dispatcher
  labels: {app.kubernetes.io/name: feedline, app.kubernetes.io/component: dispatcher}
spec:
  selector: {app.kubernetes.io/name: feedline, app.kubernetes.io/component: dispatcher}
  ports:
    - {name: rpc, port: 5050}
    - {name: http, port: 8050}
---
# A StatefulSet, so that two dispatchers never have the database at once.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: feedline-dispatcher
spec:
  serviceName: feedline-dispatcher
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: feedline, app.kubernetes.io/component: dispatcher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: feedline, app.kubernetes.io/component: dispatcher}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dispatcher
          image: feedline:0.2.0
          command:
            - feedline-dispatcher
            - --listen=0.0.0.0:5050
            - --http=0.0.0.0:8050
            - --db=/var/lib/feedline/dispatcher.db
            - --log-format=json
          env:
            - name: FEEDLINE_TOKEN
              valueFrom: {secretKeyRef: {name: feedline, key: token}}
          ports:
            - {name: rpc, containerPort: 5050}
            - {name: http, containerPort: 8050}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/feedline}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: feedline-worker
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: feedline, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: feedline, app.kubernetes.io/component: worker}
    spec:
      # SIGTERM drains a worker, for at most its --grace.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: feedline:0.2.0
          command:
            - feedline-worker
            - --dispatcher=feedline-dispatcher:5050
            - --listen=0.0.0.0:5051
            - --advertise=$(POD_IP) # clients fetch straight from each pod
            - --threads=4
            - --memory=2G
            - --cache-dir=/var/cache/feedline
            - --cache-size=18G
            - --grace=20
            - --log-format=json
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: FEEDLINE_TOKEN
              valueFrom: {secretKeyRef: {name: feedline, key: token}}
          ports:
            - {name: rpc, containerPort: 5051}
          # Ready while it is registered. Alive while it answers, so that a dispatcher's restart kills none.
          readinessProbe:
            exec: {command: [feedline, status, "--worker=127.0.0.1:5051"]}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [feedline, export, "--worker=127.0.0.1:5051"]}
            periodSeconds: 20
            timeoutSeconds: 15
          resources:
            requests: {cpu: 4, memory: 4Gi, ephemeral-storage: 20Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/feedline}
      volumes:
        - name: cache
          emptyDir: {sizeLimit: 20Gi}
---
# One replica for each worker wanted. The metric must reach the external metrics API: see cluster.md.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: feedline-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: feedline-worker}
  minReplicas: 1
  maxReplicas: 32
  metrics:
    - type: External
      external:
        metric: {name: feedline_workers_wanted}
        target: {type: AverageValue, averageValue: "1"}
  behavior:
    # Longer than a pause for validation or for a checkpoint.
    scaleDown: {stabilizationWindowSeconds: 600}
---
# Draining nodes takes the workers away a few at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: feedline-worker
spec:
  maxUnavailable: 25%
  selector:
    matchLabels: {app.kubernetes.io/name: feedline, app.kubernetes.io/component: worker}
