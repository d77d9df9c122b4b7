# Generated from the types in src/policy: UPDATE_GENERATED=1 tests/run --lib
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: retentionpolicies.kube-retain.dev
spec:
  group: kube-retain.dev
  names:
    kind: RetentionPolicy
    plural: retentionpolicies
    singular: retentionpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.targets
      name: Targets
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A RetentionPolicy keeps local fields when a syncer such as Karmada, Argo CD or
          Flux writes over them.
        properties:
          spec:
            description: >-
              Which fields of which objects stay as they are in this cluster when a syncer
              writes over them.
            properties:
              lua:
                description: >-
                  A script that defines Retain(desiredObj, observedObj), as in Karmada. It runs
                  after the rules.
                nullable: true
                type: string
              mode:
                default: Enforce
                description: >-
                  Enforce patches writes. Audit reports what would be retained and changes
                  nothing.
                enum:
                - Enforce
                - Audit
                type: string
              names:
                description: Globs. If given, only objects with such a name are in scope.
                items:
                  type: string
                nullable: true
                type: array
              namespaces:
                description: Globs. If given, only objects in such a namespace are in scope.
                items:
                  type: string
                nullable: true
                type: array
              onError:
                default: Deny
                description: "When the policy is invalid or its script fails: Deny refuses the write, Skip lets it go on without this policy."
                enum:
                - Deny
                - Skip
                type: string
              rules:
                description: What to keep. The rules add up.
                items:
                  description: A rule needs a path, a fieldManager, or both.
                  properties:
                    fieldManager:
                      description: A glob. If given, only what such a field manager owns is kept.
                      nullable: true
                      type: string
                    itemKey:
                      description: |-
                        The fields that identify an item, such as [database] or [port.name], in the lists without a key that the rule
                        reaches.
                      items:
                        type: string
                      nullable: true
                      type: array
                    keep:
                      default: IfLocal
                      description: |-
                        When the stored value stays. IfLocal: leaf by leaf, where it was changed here. UntilHubChanges: likewise,
                        until the hub changes that field. IfMissing: where the write lacks it. Newest: unless the write has a later
                        timestamp. Largest: unless the write has a larger number or quantity. Always: in any case. Never:
                        not even if another rule, the keep annotation or a script would keep it.
                      enum:
                      - IfLocal
                      - UntilHubChanges
                      - IfMissing
                      - Newest
                      - Largest
                      - Always
                      - Never
                      type: string
                    keys:
                      description: Globs. If given, only such entries of the map at the path are kept.
                      items:
                        type: string
                      nullable: true
                      type: array
                    path:
                      description: >-
                        A JSONPath (RFC 9535) or JSON Pointer into the stored object, such as
                        spec.template.spec.containers[*].resources.
                      nullable: true
                      type: string
                    whole:
                      description: >-
                        Makes all that the path selects one value, so that the result has one side's.
                        For traffic splits.
                      type: boolean
                  type: object
                nullable: true
                type: array
              selector:
                description: >-
                  If given, only objects whose labels match are in scope, be it in the write or
                  in the stored object.
                nullable: true
                properties:
                  matchExpressions:
                    description: Requirements that must all be met.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for In and NotIn; none for Exists and DoesNotExist.
                          items:
                            type: string
                          nullable: true
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    nullable: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have exactly these values.
                    nullable: true
                    type: object
                type: object
              targets:
                description: The kinds of object that the policy is for.
                items:
                  description: A kind of object.
                  properties:
                    apiVersion:
                      description: The group and version, such as apps/v1. A * is any text.
                      type: string
                    kind:
                      description: >-
                        The kind, such as Deployment. A * is any text, and matches only kinds that the
                        webhook is sent anyway.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                minItems: 1
                type: array
            required:
            - targets
            type: object
          status:
            description: Whether the policy is in force.
            nullable: true
            properties:
              conditions:
                default: []
                description: >-
                  Ready is true when the policy is valid and the webhook is sent updates of all
                  its targets.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              targets:
                default: ""
                description: The targets' kinds, for display.
                type: string
            type: object
        required:
        - spec
        title: RetentionPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: retentionholds.kube-retain.dev
spec:
  group: kube-retain.dev
  names:
    kind: RetentionHold
    plural: retentionholds
    singular: retentionhold
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.kind
      name: Kind
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A RetentionHold stops a syncer such as Karmada, Argo CD or Flux from changing
          one object for a while.
        properties:
          spec:
            description: Which object a syncer may not change, for how long, and why.
            properties:
              reason:
                description: Why, such as an incident's number. The syncer is told this.
                maxLength: 200
                minLength: 1
                type: string
              target:
                description: The object to hold. It is in the hold's own namespace.
                properties:
                  apiVersion:
                    description: >-
                      The group and version, such as apps/v1. The hold applies in every version of
                      the group.
                    maxLength: 253
                    type: string
                  kind:
                    description: The kind, such as Deployment.
                    maxLength: 253
                    type: string
                  name:
                    description: The object's name.
                    maxLength: 253
                    type: string
                  uid:
                    description: >-
                      The object's uid, by which kubectl describe finds the hold's Events. The hold
                      goes by the name alone.
                    maxLength: 253
                    nullable: true
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              until:
                description: >-
                  When the hold ends, such as 2026-03-01T04:00:00Z. At most 24 hours ahead,
                  unless the webhook allows more.
                format: date-time
                type: string
            required:
            - reason
            - target
            - until
            type: object
          status:
            description: Whether the hold is in force.
            nullable: true
            properties:
              conditions:
                default: []
                description: >-
                  Ready is true while the hold is valid, has not ended, and the webhook is sent
                  updates of its target.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              stopped:
                description: The syncer's last write under the hold.
                nullable: true
                properties:
                  fields:
                    default: []
                    description: Where the write differs from the stored object.
                    items:
                      properties:
                        hidden:
                          description: Whether the hub's value is a Secret's, or too long.
                          type: boolean
                        hub:
                          description: The hub's value as JSON. It is left out if the hub has none, or if it is hidden.
                          nullable: true
                          type: string
                        index:
                          description: For an item that only the hub has, its position in the hub's list.
                          format: uint32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        path:
                          default: ""
                          description: As kube-retain status prints it.
                          type: string
                      type: object
                    type: array
                  outcome:
                    default: UpdateStopped
                    description: What became of it.
                    enum:
                    - UpdateStopped
                    - DeletionStopped
                    - ChangedNothing
                    type: string
                  since:
                    default: ""
                    description: When a write that differs in this way first came.
                    type: string
                  truncated:
                    default: false
                    description: Whether it may differ in more fields than are listed.
                    type: boolean
                type: object
            type: object
        required:
        - spec
        title: RetentionHold
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: retentionreports.kube-retain.dev
spec:
  group: kube-retain.dev
  names:
    kind: RetentionReport
    plural: retentionreports
    singular: retentionreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.kind
      name: Kind
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .spec.kept[0].path
      name: Kept
      type: string
    - jsonPath: .spec.kept[?(@.heldBack==true)].path
      name: Held back
      type: string
    - jsonPath: .spec.overwritten[0].path
      name: Overwritten
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A RetentionReport lists the local changes of one object that are kept or were
          overwritten. kube-retain writes it.
        properties:
          spec:
            description: The local changes of one object. It has paths and never values.
            properties:
              kept:
                description: >-
                  The fields that differ from the hub's and stay so. Those that are held back
                  come first, and then the oldest.
                items:
                  properties:
                    heldBack:
                      default: false
                      description: Whether the hub has changed the field too, and that change has not arrived.
                      type: boolean
                    heldBackSince:
                      description: When the hub's change was first held back.
                      format: date-time
                      nullable: true
                      type: string
                    path:
                      description: As kube-retain status prints it.
                      type: string
                    rule:
                      description: "What keeps it: a policy's name, keep for the annotation, or RetentionHold."
                      type: string
                    seen:
                      description: >-
                        The field's last values as digests, the current one first. They tell whose
                        value is stored after a write has failed.
                      items:
                        properties:
                          digest:
                            description: >-
                              It is made with the baseline key, without which nobody can test a guess at the
                              value.
                            format: int32
                            type: integer
                          time:
                            description: When a review found it to be the current value.
                            format: date-time
                            type: string
                          user:
                            description: Who set it.
                            nullable: true
                            type: string
                        required:
                        - digest
                        - time
                        type: object
                      type: array
                    since:
                      description: Since when the field has differed from the hub's.
                      format: date-time
                      type: string
                    user:
                      description: Who set the current value. It is left out if the webhook did not see that write.
                      nullable: true
                      type: string
                  required:
                  - path
                  - rule
                  - since
                  type: object
                type: array
              overwritten:
                description: >-
                  The fields whose local value a syncer overwrote in the last 30 days, latest
                  first.
                items:
                  properties:
                    count:
                      description: How often a syncer overwrote a local value.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    digest:
                      default: 0
                      description: The digest of that value, by which another replica can add the user.
                      format: int32
                      type: integer
                    last:
                      description: When it last did.
                      format: date-time
                      type: string
                    path:
                      description: As kube-retain status prints it.
                      type: string
                    rule:
                      description: The rule that would have kept that value outside audit mode.
                      nullable: true
                      type: string
                    user:
                      description: Who had set that value. It is left out if the webhook did not see that write.
                      nullable: true
                      type: string
                  required:
                  - count
                  - last
                  - path
                  type: object
                type: array
              target:
                description: The object that the report is about.
                properties:
                  apiVersion:
                    description: The group and version, such as apps/v1.
                    type: string
                  kind:
                    description: The kind, such as Deployment.
                    type: string
                  name:
                    description: The object's name.
                    type: string
                  namespace:
                    description: It is left out if the kind has no namespaces.
                    nullable: true
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              truncated:
                description: Whether there are more fields than a report has room for.
                type: boolean
            required:
            - target
            type: object
        required:
        - spec
        title: RetentionReport
        type: object
    served: true
    storage: true
