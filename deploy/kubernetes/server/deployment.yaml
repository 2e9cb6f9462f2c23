apiVersion: apps/v1
kind: Deployment
metadata:
  name: flamekeep
spec:
  # Any number can share the database. They write no file, so they have no volume.
  replicas: 1
  template:
    spec:
      automountServiceAccountToken: false
      # Those variables would begin with FLAMEKEEP_, as the server's own do.
      enableServiceLinks: false
      nodeSelector: { kubernetes.io/os: linux }
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: flamekeep
          image: flamekeep
          ports:
            - { name: http, containerPort: 4040 }
          env:
            - name: FLAMEKEEP_DATABASE_URL
              valueFrom: { secretKeyRef: { name: flamekeep, key: database-url } }
            - name: FLAMEKEEP_ADMIN_TOKEN
              valueFrom: { secretKeyRef: { name: flamekeep, key: admin-token } }
            - name: FLAMEKEEP_INGEST_TOKEN
              valueFrom: { secretKeyRef: { name: flamekeep, key: ingest-token } }
            - name: FLAMEKEEP_READ_TOKEN
              valueFrom: { secretKeyRef: { name: flamekeep, key: read-token, optional: true } }
            # The memory limit is the sum of these, so change them together. First, 896 MiB of budgets.
            - { name: FLAMEKEEP_UPLOAD_MEMORY, value: 128MiB }
            - { name: FLAMEKEEP_CACHE_MEMORY, value: 128MiB }
            - { name: FLAMEKEEP_QUERY_MEMORY, value: 512MiB }
            - { name: FLAMEKEEP_DOWNLOAD_MEMORY, value: 128MiB }
            # 1 GiB for the two processes that read binaries.
            - { name: FLAMEKEEP_SYMBOL_MEMORY, value: 512MiB }
            - { name: FLAMEKEEP_MAX_BINARY_SIZE, value: 128MiB }
            # 1 GiB for two uploads, at eight times their size while they are read. 128 MiB is left for connections.
            - { name: FLAMEKEEP_UPLOAD_READERS, value: "2" }
            - { name: FLAMEKEEP_MAX_PROFILE_SIZE, value: 64MiB }
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { memory: 3Gi }
          # It answers once it has upgraded the database, which can take hours for a large one. This allows a day.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            failureThreshold: 17280
          # Not /readyz: a restart would not bring the database back.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
