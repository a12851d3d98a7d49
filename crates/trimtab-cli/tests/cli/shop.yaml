apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets, singular: widget, shortNames: [wd], categories: [toys]}
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Size, type: integer, jsonPath: .spec.size}
    - {name: Note, type: string, jsonPath: .spec.note}
    - {name: Shiny, type: boolean, jsonPath: .spec.shiny, priority: 1}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: v1
kind: Pod
metadata:
  name: api
  labels: {app: api, example.com/team: red, suite: shop}
spec:
  nodeName: node-10
  activeDeadlineSeconds: 900
  containers:
  - {name: app, image: "api:1", resources: {requests: {memory: 1Gi}}}
  - {name: proxy, image: envoy}
---
apiVersion: v1
kind: Pod
metadata:
  name: db
  labels: {app: db, suite: shop}
spec:
  nodeName: node-9
  activeDeadlineSeconds: 1000
  containers: [{name: app, image: postgres, resources: {requests: {memory: 2Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels: {app: web, example.com/team: blue, suite: shop}
spec:
  nodeName: node-2
  activeDeadlineSeconds: 80
  containers: [{name: app, image: nginx, resources: {requests: {memory: 300Mi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: nginx}]}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: big}
spec: {size: 9007199254740993, note: "größer\nthan one line", shiny: true, ratio: 0.25}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: plain}
spec: {}
