# One object of every built-in kind, created in this order in one namespace. A `status` is written
# through its subresource. Explicit zeros and odd text are here on purpose.
- apiVersion: v1
  kind: Pod
  metadata:
    name: rich
    generateName: rich-
    labels: &labels {app: rich, example.com/empty: ""}
    annotations: {example.com/note: "line\nbreak <&> \"é\" \U0001F600 \u2028"}
    finalizers: [example.com/hold]
    ownerReferences:
      - {apiVersion: apps/v1, kind: ReplicaSet, name: owner, uid: 6f1c, controller: true, blockOwnerDeletion: false}
  spec: &pod
    terminationGracePeriodSeconds: 0
    automountServiceAccountToken: false
    hostname: rich
    serviceAccountName: rich
    nodeSelector: {disk: ssd}
    imagePullSecrets: [{name: pull}]
    hostAliases: [{ip: 192.0.2.1, hostnames: [a, b]}]
    readinessGates: [{conditionType: example.com/ready}]
    dnsConfig: {searches: [example.com], options: [{name: ndots, value: ""}, {name: edns0}]}
    tolerations: [{operator: Exists}, {key: a, value: b, effect: NoExecute, tolerationSeconds: -5}]
    securityContext: {runAsUser: 0, supplementalGroups: [0, 2147483647], sysctls: [{name: kernel.shm_rmid_forced, value: ""}]}
    topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: &nodes [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 10
            podAffinityTerm: {topologyKey: zone, labelSelector: &selector {matchLabels: {app: rich}, matchExpressions: [{key: gone, operator: DoesNotExist}]}}
    initContainers: [{name: sidecar, image: sidecar, restartPolicy: Always}]
    containers:
      - name: app
        image: app:1
        command: [run, "", "--flag"]
        tty: true
        ports: [{name: http, containerPort: 80}]
        envFrom: [{prefix: A_, configMapRef: {name: rich, optional: false}}]
        env:
          - {name: EMPTY}
          - {name: KEY, valueFrom: {secretKeyRef: {name: rich, key: k}}}
          - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        resources: {requests: {cpu: 0.25, memory: "0"}, limits: {cpu: 2, memory: 1Gi}}
        volumeMounts: [{name: scratch, mountPath: /tmp, readOnly: true}]
        livenessProbe: {httpGet: {port: http, httpHeaders: [{name: A, value: ""}]}}
        readinessProbe: {grpc: {port: 81}, initialDelaySeconds: 3}
        startupProbe: {tcpSocket: {port: 80}}
        lifecycle: {preStop: {sleep: {seconds: 0}}}
        securityContext: {privileged: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
    volumes:
      - {name: scratch, emptyDir: {}}
      - {name: config, configMap: {name: rich, items: [{key: k, path: k, mode: 0}]}}
      - {name: none, projected: {}}
      - {name: token, projected: {sources: [{serviceAccountToken: {path: t}}, {secret: {name: rich}}]}}
      - name: claim
        ephemeral:
          volumeClaimTemplate:
            spec: &claim {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1500Mi}}}
  status:
    phase: Running
    podIPs: [{ip: 192.0.2.7}, {ip: "2001:db8::7"}]
    startTime: "1970-01-01T00:00:00Z"
    conditions:
      - {type: Ready, status: "False", lastTransitionTime: &time "2024-02-29T23:59:59Z"}
      - {type: Old, status: "True", lastProbeTime: "1901-12-13T20:45:51Z", lastTransitionTime: "9999-01-01T00:00:00Z"}
    containerStatuses:
      - name: app
        image: app:1
        imageID: ""
        ready: false
        restartCount: 0
        state: {running: {startedAt: *time}}
        lastState: {terminated: {exitCode: -1, finishedAt: *time}}
- {apiVersion: v1, kind: Binding, metadata: {name: rich}, target: {kind: Node, name: rich}}
- {apiVersion: v1, kind: PodTemplate, metadata: {name: rich}, template: &template {metadata: {labels: *labels}, spec: *pod}}
- apiVersion: v1
  kind: ReplicationController
  metadata: {name: rich}
  spec: {replicas: 0, template: *template}
  status: &replicas {replicas: 2, readyReplicas: 1, observedGeneration: 1, conditions: [{type: ReplicaFailure, status: "True"}]}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: rich}, immutable: false, data: {a: "", b: text}, binaryData: {c: AP8+/w==, d: ""}}
- {apiVersion: v1, kind: Secret, metadata: {name: rich}, type: example.com/own, data: {k: AP8+/w==, empty: ""}, stringData: {s: é}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: rich}, automountServiceAccountToken: false, secrets: [{name: rich}], imagePullSecrets: [{name: pull}]}
- apiVersion: v1
  kind: Service
  metadata: {name: rich}
  spec:
    type: LoadBalancer
    selector: *labels
    sessionAffinity: ClientIP
    externalTrafficPolicy: Local
    ports: [{name: a, port: 80, targetPort: http, appProtocol: http}, {name: b, port: 53, protocol: UDP}]
  status: {loadBalancer: &balancer {ingress: [{ip: 192.0.2.9, ports: [{port: 80, protocol: TCP}]}, {hostname: example.com}]}}
- apiVersion: v1
  kind: Endpoints
  metadata: {name: rich}
  subsets: [{addresses: [{ip: 192.0.2.7, nodeName: rich, targetRef: &ref {kind: Pod, name: rich}}], notReadyAddresses: [{ip: 192.0.2.8}], ports: [{port: 80}]}]
- apiVersion: v1
  kind: Event
  metadata: {name: rich}
  involvedObject: {kind: Pod, name: rich, namespace: $NAMESPACE, fieldPath: "spec.containers{app}"}
  source: {component: kubelet}
  count: 3
  firstTimestamp: *time
  message: Started
- apiVersion: v1
  kind: Namespace
  metadata: {name: rich}
  spec: {finalizers: [example.com/hold]}
  status: {phase: Active, conditions: [{type: Odd, status: "False"}]}
- apiVersion: v1
  kind: Node
  metadata: {name: rich}
  spec: {podCIDRs: [192.0.2.0/24], unschedulable: true, taints: [{key: a, effect: NoExecute, timeAdded: *time}]}
  status:
    capacity: {cpu: "4", memory: 16Gi}
    conditions: [{type: Ready, status: "True", lastHeartbeatTime: *time}]
    daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
    images: [{names: [a], sizeBytes: 9007199254740993}, {sizeBytes: 1}]
    nodeInfo: {architecture: amd64, swap: {}}
    runtimeHandlers: [{name: "", features: {userNamespaces: false}}]
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: rich}
  spec:
    capacity: {storage: 1e9}
    accessModes: [ReadWriteOnce]
    mountOptions: [ro]
    claimRef: {name: rich, namespace: $NAMESPACE}
    csi: {driver: example.com, volumeHandle: h, volumeAttributes: {a: b}, nodePublishSecretRef: {name: a, namespace: b}}
    nodeAffinity: {required: {nodeSelectorTerms: *nodes}}
  status: {phase: Bound}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: rich}, spec: *claim, status: {phase: Bound, capacity: {storage: 2Gi}, allocatedResourceStatuses: {storage: NodeResizePending}}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: rich}
  spec: {replicas: 0, paused: true, selector: *selector, template: *template, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}}
  status: {replicas: 2, collisionCount: 0, conditions: [{type: Available, status: "False", lastUpdateTime: *time}]}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: rich}, spec: {selector: *selector, template: *template}, status: *replicas}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: rich}, spec: {selector: *selector, template: *template, minReadySeconds: 4}, status: {numberReady: 1}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: rich}
  spec: {selector: *selector, template: *template, ordinals: {start: 0}, volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]}
  status: {replicas: 1, currentRevision: a}
- {apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: rich}, revision: 9223372036854775807, data: &embedded {a: [1, 2.5, null, {b: "<é>"}], big: 9007199254740993}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: rich}
  spec: &job
    backoffLimit: 0
    completions: 3
    completionMode: Indexed
    podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [-1, 42]}}, {action: Count, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}
    template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}
  status: {active: 1, ready: 0, succeeded: 1, completedIndexes: "0", startTime: *time, uncountedTerminatedPods: {}}
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: rich}
  spec: {schedule: "@daily", timeZone: UTC, startingDeadlineSeconds: 0, jobTemplate: {spec: *job}}
  status: {active: [*ref], lastScheduleTime: *time, lastSuccessfulTime: "9999-12-31T23:59:59Z"}
- apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  metadata: {name: first}
  spec: {scaleTargetRef: &target {apiVersion: apps/v1, kind: Deployment, name: rich}, maxReplicas: 3, targetCPUUtilizationPercentage: 50}
  status: {currentReplicas: 0, desiredReplicas: 1, currentCPUUtilizationPercentage: 0}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: rich}
  spec:
    scaleTargetRef: *target
    maxReplicas: 3
    behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
    metrics: [{type: External, external: {metric: {name: queue, selector: *selector}, target: {type: AverageValue, averageValue: 500m}}}]
  status: {desiredReplicas: 2, lastScaleTime: *time}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: rich}
  spec: {minAvailable: 0, selector: {}}
  status: {disruptedPods: {rich: *time}, conditions: &conditions [{type: Odd, status: "True", reason: Given, message: "", lastTransitionTime: *time}]}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: rich}, spec: {holderIdentity: "", leaseTransitions: 0, acquireTime: "2024-01-01T00:00:00.000000Z", renewTime: &micro "2024-01-01T00:00:01.012030Z"}}
- apiVersion: events.k8s.io/v1
  kind: Event
  metadata: {name: second}
  eventTime: *micro
  series: {count: 2, lastObservedTime: *micro}
  regarding: {kind: Pod, name: rich, namespace: $NAMESPACE}
  related: *ref
  type: Normal
  action: Start
  reason: Started
  reportingController: example.com/test
  reportingInstance: one
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: rich}, addressType: IPv4, ports: [{port: 80}], endpoints: [{addresses: [192.0.2.7], conditions: {ready: false}, hints: {forZones: [{name: a}]}}]}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: empty}, addressType: IPv4, ports: [], endpoints: []}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: rich}
  spec:
    tls: [{hosts: [example.com], secretName: rich}]
    defaultBackend: {resource: {kind: Bucket, name: b}}
    rules: [{host: example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: rich, port: {number: 80}}}}]}}, {host: bare.example.com}]
  status: {loadBalancer: *balancer}
- {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: rich}, spec: {controller: example.com/c, parameters: {kind: Settings, name: s}}}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: rich}
  spec:
    podSelector: {}
    ingress: [{}, {from: [{namespaceSelector: {}}, {ipBlock: {cidr: 192.0.2.0/24, except: [192.0.2.0/28]}}]}]
    egress: [{ports: [{port: 80, endPort: 90}, {port: dns}]}]
- {apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 192.0.2.20}, spec: {parentRef: {group: example.com, resource: gateways, name: g}}}
- {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: rich}, spec: {cidrs: [198.51.100.0/24]}, status: {conditions: *conditions}}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: rich}, handler: h, overhead: {podFixed: {cpu: 10m}}, scheduling: {nodeSelector: {a: b}, tolerations: [{operator: Exists}]}}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: rich}, value: -2147483648, description: lowest}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: rich}, rules: [{apiGroups: [""], resources: [pods], resourceNames: [a], verbs: [get]}]}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: rich}, aggregationRule: {clusterRoleSelectors: [*selector]}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: rich}, roleRef: {kind: Role, name: rich}, subjects: [{kind: ServiceAccount, name: rich}, {kind: User, name: u}]}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: rich}, roleRef: {kind: ClusterRole, name: rich}, subjects: [{kind: Group, name: g}]}
- apiVersion: certificates.k8s.io/v1
  kind: CertificateSigningRequest
  metadata: {name: rich}
  spec: {request: $SIGNING_REQUEST, signerName: example.com/signer, expirationSeconds: 600, usages: [client auth]}
  status: {conditions: [{type: Failed, status: "True", reason: Refused}]}
- {apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: example.com}, spec: {attachRequired: false, tokenRequests: [{audience: "", expirationSeconds: 600}]}}
- {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: rich}, spec: {drivers: [{name: example.com, nodeID: one, allocatable: {count: 0}}]}}
- {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: rich}, storageClassName: rich, capacity: "0", maximumVolumeSize: 1Ti, nodeTopology: *selector}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: rich}, provisioner: example.com, parameters: {a: b}, allowVolumeExpansion: false, allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]}
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata: {name: rich}
  spec: {attacher: example.com, nodeName: rich, source: {persistentVolumeName: rich}}
  status: {attachmentMetadata: {a: b}, attachError: {message: no room, time: *time}}
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: rich}, driverName: example.com, parameters: {iops: "5"}}
- {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: rich}, spec: {selectors: [{cel: {expression: "true"}}], config: &config [{opaque: {driver: example.com, parameters: *embedded}}]}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  metadata: {name: rich}
  spec: &devices
    devices:
      requests: [{name: one, exactly: {deviceClassName: rich}}, {name: two, firstAvailable: [{name: any, deviceClassName: rich}]}]
      constraints: [{matchAttribute: example.com/numa}]
      config: *config
  status:
    allocation: {devices: {results: [{request: one, driver: example.com, pool: p, device: d}]}}
    devices: [{driver: example.com, pool: p, device: d, data: *embedded}]
- {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: rich}, spec: {metadata: {labels: *labels}, spec: *devices}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata: {name: rich}
  spec:
    driver: example.com
    nodeName: rich
    pool: {name: p, generation: 0, resourceSliceCount: 1}
    devices: [{name: d, attributes: {a: {int: 0}, b: {bool: false}, c: {string: ""}}, capacity: {memory: {value: 8Gi}}}]
- {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {name: rich}, spec: {type: Limited, limited: {lendablePercent: 0, limitResponse: {type: Queue, queuing: {queues: 16}}}}}
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  metadata: {name: rich}
  spec:
    priorityLevelConfiguration: {name: rich}
    distinguisherMethod: {type: ByUser}
    rules: [{subjects: [{kind: User, user: {name: u}}], resourceRules: [{verbs: [get], apiGroups: [""], resources: [pods], clusterScope: true}]}]
# The admission rules name a group that nothing serves, so they never run.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: rich}
  webhooks: &webhooks
    - name: rich.example.com
      clientConfig: {url: "$SERVER/unused", caBundle: AP8+/w==}
      rules: &rules [{operations: [CREATE], apiGroups: [unserved.example.com], apiVersions: [v1], resources: ["*"]}]
      matchConditions: [{name: never, expression: "false"}]
      sideEffects: None
      admissionReviewVersions: [v1]
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: rich}, webhooks: *webhooks}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: rich}
  spec: {matchConstraints: {resourceRules: *rules}, variables: [{name: v, expression: "1"}], validations: [{expression: "true", reason: Invalid}]}
  status: {observedGeneration: 1, typeChecking: {}, conditions: *conditions}
- {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: rich}, spec: {policyName: rich, validationActions: [Warn], matchResources: {excludeResourceRules: *rules}}}
- {apiVersion: authentication.k8s.io/v1, kind: SelfSubjectReview}
- {apiVersion: authentication.k8s.io/v1, kind: TokenReview, spec: {token: wrong, audiences: [a]}}
- {apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview, spec: {user: u, groups: [g], extra: {a: [b, c], d: [""], e: []}, nonResourceAttributes: {path: /, verb: get}}}
- {apiVersion: authorization.k8s.io/v1, kind: LocalSubjectAccessReview, spec: {user: u, resourceAttributes: {namespace: $NAMESPACE, verb: get, resource: secrets}}}
- {apiVersion: authorization.k8s.io/v1, kind: SelfSubjectAccessReview, spec: {resourceAttributes: {verb: list, resource: pods, labelSelector: {requirements: [{key: a, operator: Exists}]}}}}
- {apiVersion: authorization.k8s.io/v1, kind: SelfSubjectRulesReview, spec: {namespace: default}}
# Last, because they restrict what can be created after them.
- {apiVersion: v1, kind: LimitRange, metadata: {name: rich}, spec: {limits: [{type: Container, max: {cpu: 4}, maxLimitRequestRatio: {cpu: 10}}]}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: rich}
  spec: {hard: {pods: "0"}, scopeSelector: {matchExpressions: [{scopeName: BestEffort, operator: Exists}]}}
  status: {hard: {pods: "0"}, used: {pods: "1"}}
