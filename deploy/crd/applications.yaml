apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes-sigs/application/pull/2
  name: applications.app.k8s.io
spec:
  group: app.k8s.io
  names:
    categories:
    - all
    kind: Application
    plural: applications
    shortNames:
    - app
    singular: application
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: Which product it is
      jsonPath: .spec.descriptor.type
      name: Type
      type: string
    - description: The product's version
      jsonPath: .spec.descriptor.version
      name: Version
      type: string
    - description: Whether deleting it deletes its components
      jsonPath: .spec.addOwnerRef
      name: Owner
      type: boolean
    - description: Ready components, out of all
      jsonPath: .status.componentsReady
      name: Ready
      type: string
    - description: Time since it was created
      jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Groups the objects of one product, reports their health and can own them.
        properties:
          apiVersion:
            description: Always app.k8s.io/v1beta1.
            type: string
          kind:
            description: Always Application.
            type: string
          metadata:
            type: object
          spec:
            description: What belongs to the Application, and how to present it.
            properties:
              addOwnerRef:
                description: >-
                  Makes the Application an owner of its components, so that deleting it deletes
                  them.
                type: boolean
              assemblyPhase:
                description: Set by the installer. Pending and Failed keep the Application from being ready.
                type: string
              componentKinds:
                description: The kinds among which the selector looks for components.
                items:
                  description: A kind, in any version.
                  properties:
                    group:
                      description: The API group, such as apps. It is empty for the core group.
                      type: string
                    kind:
                      description: The kind, such as Deployment.
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              descriptor:
                description: Facts about the product, for user interfaces.
                properties:
                  description:
                    description: A sentence or two about it.
                    type: string
                  icons:
                    description: Its logo, in one or more sizes.
                    items:
                      description: One image.
                      properties:
                        size:
                          description: Width and height in pixels, as in 64x64.
                          type: string
                        src:
                          description: An absolute URL or a data URL.
                          type: string
                        type:
                          description: The media type, such as image/svg+xml.
                          type: string
                      required:
                      - src
                      type: object
                    type: array
                  keywords:
                    description: Words to find it by.
                    items:
                      type: string
                    type: array
                  links:
                    description: Manuals, dashboards and the like.
                    items:
                      description: One web page.
                      properties:
                        description:
                          description: What is there.
                          type: string
                        url:
                          description: Its address.
                          type: string
                      type: object
                    type: array
                  maintainers:
                    description: Who makes the software.
                    items:
                      description: A person or a team.
                      properties:
                        email:
                          description: Where to write to them.
                          type: string
                        name:
                          description: What they are called.
                          type: string
                        url:
                          description: Their web page.
                          type: string
                      type: object
                    type: array
                  notes:
                    description: How to get started, in plain text or CommonMark.
                    type: string
                  owners:
                    description: Who runs this installation.
                    items:
                      description: A person or a team.
                      properties:
                        email:
                          description: Where to write to them.
                          type: string
                        name:
                          description: What they are called.
                          type: string
                        url:
                          description: Their web page.
                          type: string
                      type: object
                    type: array
                  type:
                    description: Which product it is, such as PostgreSQL.
                    type: string
                  version:
                    description: The product's version.
                    type: string
                type: object
              info:
                description: >-
                  Facts about this installation, such as where to reach it. The controller never
                  resolves them.
                items:
                  description: One named fact.
                  properties:
                    name:
                      description: The caption to show.
                      type: string
                    type:
                      description: Value if value holds the fact, or Reference if valueFrom points at it.
                      type: string
                    value:
                      description: The text to show.
                      type: string
                    valueFrom:
                      description: Where a user interface finds the text.
                      properties:
                        configMapKeyRef:
                          description: One value in a ConfigMap.
                          properties:
                            apiVersion:
                              description: The object's group and version.
                              type: string
                            fieldPath:
                              description: The part of the object that is meant.
                              type: string
                            key:
                              description: Which key of its data.
                              type: string
                            kind:
                              description: The object's kind.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace.
                              type: string
                            resourceVersion:
                              description: The state of the object that is meant.
                              type: string
                            uid:
                              description: The object's UID.
                              type: string
                          type: object
                        ingressRef:
                          description: A URL at an Ingress.
                          properties:
                            apiVersion:
                              description: The object's group and version.
                              type: string
                            fieldPath:
                              description: The part of the object that is meant.
                              type: string
                            host:
                              description: Which of its hosts.
                              type: string
                            kind:
                              description: The object's kind.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace.
                              type: string
                            path:
                              description: The URL's path.
                              type: string
                            protocol:
                              description: The URL's scheme.
                              type: string
                            resourceVersion:
                              description: The state of the object that is meant.
                              type: string
                            uid:
                              description: The object's UID.
                              type: string
                          type: object
                        secretKeyRef:
                          description: One value in a Secret.
                          properties:
                            apiVersion:
                              description: The object's group and version.
                              type: string
                            fieldPath:
                              description: The part of the object that is meant.
                              type: string
                            key:
                              description: Which key of its data.
                              type: string
                            kind:
                              description: The object's kind.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace.
                              type: string
                            resourceVersion:
                              description: The state of the object that is meant.
                              type: string
                            uid:
                              description: The object's UID.
                              type: string
                          type: object
                        serviceRef:
                          description: A URL at a Service.
                          properties:
                            apiVersion:
                              description: The object's group and version.
                              type: string
                            fieldPath:
                              description: The part of the object that is meant.
                              type: string
                            kind:
                              description: The object's kind.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace.
                              type: string
                            path:
                              description: The URL's path.
                              type: string
                            port:
                              description: Which of its ports.
                              format: int32
                              type: integer
                            protocol:
                              description: The URL's scheme.
                              type: string
                            resourceVersion:
                              description: The state of the object that is meant.
                              type: string
                            uid:
                              description: The object's UID.
                              type: string
                          type: object
                        type:
                          description: "Which of the others is set: SecretKeyRef, ConfigMapKeyRef, ServiceRef or IngressRef."
                          type: string
                      type: object
                  type: object
                type: array
              selector:
                description: >-
                  The labels of the components. If it is absent nothing matches; if it is empty,
                  everything.
                properties:
                  matchExpressions:
                    description: Further tests of its labels, all of which it must pass.
                    items:
                      description: A test of one label.
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: At least one value for In and NotIn, and none for the others.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that a component must have, with these values.
                    type: object
                type: object
            type: object
          status:
            description: What the controller last found.
            properties:
              components:
                description: The objects that match, in the order of componentKinds and then by name.
                items:
                  description: One object that matches.
                  properties:
                    group:
                      description: Its API group, left out for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    link:
                      description: Its path on the API server. This controller leaves it out.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    status:
                      description: Ready, InProgress or Unknown.
                      type: string
                  type: object
                type: array
              componentsReady:
                description: How many components are ready and how many there are, as in 2/3.
                type: string
              conditions:
                description: Ready and Error, and further conditions that explain them.
                items:
                  description: One aspect of the Application's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    lastUpdateTime:
                      description: When the status, the reason or the message last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, in a word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                description: The generation of the Application that this status is about.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
