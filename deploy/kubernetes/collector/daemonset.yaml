apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: flamekeep-collector
spec:
  updateStrategy:
    rollingUpdate: { maxUnavailable: 10% }
  template:
    spec:
      hostPID: true
      # Pods' names come from the runtime's files, and not from the API.
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: { kubernetes.io/os: linux }
      tolerations:
        - operator: Exists
      containers:
        - name: flamekeep-collector
          image: flamekeep-collector
          ports:
            - { name: metrics, containerPort: 4041 }
          env:
            - { name: FLAMEKEEP_SERVER, value: "http://flamekeep.flamekeep.svc:4040" }
            - name: FLAMEKEEP_TOKEN
              valueFrom: { secretKeyRef: { name: flamekeep-collector, key: token } }
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            # Else the host would be named after this pod.
            - { name: FLAMEKEEP_LABEL, value: host=$(NODE_NAME) }
            - { name: FLAMEKEEP_HOST_ROOT, value: /proc/1/root }
            - { name: FLAMEKEEP_METRICS_LISTEN, value: "0.0.0.0:4041" }
          # Its rings take up to 80 MiB. A CPU limit would pause it while they overflow.
          resources:
            requests: { cpu: 20m, memory: 128Mi }
            limits: { memory: 512Mi }
          startupProbe:
            httpGet: { path: /metrics, port: metrics }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 5
          volumeMounts:
            - { name: spool, mountPath: /var/lib/flamekeep-collector }
          securityContext:
            # Kubernetes gives added capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Add SYS_ADMIN for nodes whose kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu,
              # and for rules with scrape_port, which enter pods' network namespaces.
              add: [PERFMON, BPF, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, CHECKPOINT_RESTORE, IPC_LOCK]
            # Before 1.36, CRI-O's default profile refuses perf_event_open to a container with just PERFMON.
            seccompProfile: { type: Unconfined }
            # The default AppArmor and SELinux profiles forbid reading other processes' binaries.
            appArmorProfile: { type: Unconfined }
            seLinuxOptions: { type: spc_t }
      volumes:
        # On the node, so that windows that wait for the server outlast the pod.
        - name: spool
          hostPath: { path: /var/lib/flamekeep-collector, type: DirectoryOrCreate }
