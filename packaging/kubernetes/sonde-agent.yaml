# An agent on each node, which keeps a day on that node and sends its profiles to ClickHouse.
# Change the image, the URL and the password, then: kubectl apply -f sonde-agent.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: sonde
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sonde-agent
  namespace: sonde
data:
  agent.yaml: |
    sonde:
      retention:
        age: 1d
        size: 1G
      clickhouse:
        url: http://clickhouse.clickhouse.svc:8123
        user: sonde
        password_file: /run/secrets/sonde/clickhouse-password
---
apiVersion: v1
kind: Secret
metadata:
  name: sonde-agent
  namespace: sonde
stringData:
  clickhouse-password: change-me
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sonde-agent
  namespace: sonde
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sonde-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sonde-agent
    spec:
      hostPID: true
      # So that the network's counters are the node's. Port 7664 is then open on the node.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: sonde:0.1.0
          args: [agent, -c, /etc/sonde/agent.yaml, --data, /var/lib/sonde, --listen, "0.0.0.0:7664"]
          env:
            - name: SONDE_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 7664
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 30
            failureThreshold: 10
          # No CPU limit: a throttled agent loses samples, while its own budget lowers their rate.
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Those of sonde-agent.service, and the last two in place of its LimitMEMLOCK.
              add: [BPF, PERFMON, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, SETUID, SETGID,
                    KILL, IPC_LOCK, SYS_RESOURCE]
            seccompProfile: {type: RuntimeDefault}
            # The default profiles forbid reading other containers' processes.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            # Not by subPath, so that a changed ConfigMap reaches the agent, which reloads it.
            - {name: config, mountPath: /etc/sonde, readOnly: true}
            - {name: credentials, mountPath: /run/secrets/sonde, readOnly: true}
            - {name: data, mountPath: /var/lib/sonde}
            # Pods' names are read from the names of its folders.
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: sonde-agent}
        - name: credentials
          secret: {secretName: sonde-agent, defaultMode: 0400}
        - name: data
          hostPath: {path: /var/lib/sonde, type: DirectoryOrCreate}
        - name: pods
          hostPath: {path: /var/log/pods, type: Directory}
        - name: scratch
          emptyDir: {}
