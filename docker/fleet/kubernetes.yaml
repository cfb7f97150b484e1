# A fleet on a cluster whose machines have KVM, with your own PostgreSQL and bucket. ../../docs/operations/fleet.md has the two secrets that it needs.
apiVersion: v1
kind: Namespace
metadata:
  name: emberbox
  labels:
    # A node opens /dev/kvm, mounts its store, and makes namespaces and cgroups. That is root on its machine.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: emberbox
  namespace: emberbox
spec:
  replicas: 3
  serviceName: emberbox-nodes
  podManagementPolicy: Parallel
  # A pod's end pauses its sandboxes, so none ends but when you delete it.
  updateStrategy: { type: OnDelete }
  selector:
    matchLabels: { app.kubernetes.io/name: emberbox }
  template:
    metadata:
      labels: { app.kubernetes.io/name: emberbox }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 900
      # Each node takes all its machine's memory for its own.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: emberbox }
      containers:
        - name: emberbox
          image: registry.example.com/emberbox:latest # yours, from ../Dockerfile
          securityContext: { privileged: true }
          envFrom:
            - secretRef: { name: emberbox }
          env:
            - name: EMBERBOX_NODE_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - { name: EMBERBOX_LINK_ADDRESS, value: "$(EMBERBOX_NODE_NAME).emberbox-nodes:8444" }
            - { name: EMBERBOX_MASTER_KEY_FILE, value: /run/emberbox/master.key }
            - { name: EMBERBOX_PUBLIC_PORT, value: "443" }
            - { name: EMBERBOX_LOG_FORMAT, value: json }
          ports:
            - { name: https, containerPort: 8443 }
            - { name: link, containerPort: 8444 }
          # There is no liveness probe, since a restart would end VMs. Nor is this /ready, which would take
          # every node, and so all previews, out of the service while the database is away.
          readinessProbe:
            httpGet: { path: /health, port: 8080 }
          resources:
            requests: { cpu: "1", memory: 4Gi }
          volumeMounts:
            - { name: data, mountPath: /var/lib/emberbox }
            - { name: master-key, mountPath: /run/emberbox, readOnly: true }
      volumes:
        - name: master-key
          secret: { secretName: emberbox-master-key, defaultMode: 0400 }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 200Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: emberbox-nodes
  namespace: emberbox
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: emberbox }
  ports:
    - { name: link, port: 8444 }
---
apiVersion: v1
kind: Service
metadata:
  name: emberbox
  namespace: emberbox
spec:
  type: LoadBalancer
  # Sign-ins are throttled by the caller's address, which this keeps.
  externalTrafficPolicy: Local
  selector: { app.kubernetes.io/name: emberbox }
  ports:
    - { name: https, port: 443, targetPort: https }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: emberbox
  namespace: emberbox
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: emberbox }
