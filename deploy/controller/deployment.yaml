# The name and the selector are upstream's, so that applying this replaces its Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kube-app-manager-controller
  namespace: application-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-app-manager
      control-plane: kube-app-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kube-app-manager
        control-plane: kube-app-manager
    spec:
      serviceAccountName: kube-app-manager
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: kube-app-manager
          image: kube-app-manager
          command: [/kube-app-manager]
          args:
            - --enable-leader-election
            - --metrics-addr=127.0.0.1:8080
            - --health-probe-addr=:8081
          ports:
            - name: probes
              containerPort: 8081
          livenessProbe:
            httpGet:
              path: /healthz
              port: probes
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 30Mi
            limits:
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
