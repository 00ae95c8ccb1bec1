# The fleet serves this as /openapi.json. tests/e2e/test_fleet_openapi.py holds the routes to it.
openapi: 3.1.0
info:
  title: gleaner fleet
  version: "1"
  description: >-
    The reports of gleaner model, fit and why, from the live state of many clusters. There is no authentication.
    Later releases may add keys to any object, and remove none.
  license: {name: Apache-2.0, identifier: Apache-2.0}
paths:
  /model:
    get:
      operationId: getModel
      summary: Each cluster in totals and grades, as gleaner model -o json gives it
      parameters:
        - $ref: "#/components/parameters/cluster"
        - name: advise
          in: query
          description: Also say which pods to move, to free a whole node.
          schema: {type: boolean, default: false}
          example: true
      responses:
        "200":
          description: One element for each cluster. An unknown one has no summaries, but an error.
          content:
            application/json:
              schema:
                type: object
                required: [clusters]
                properties:
                  clusters: {type: array, items: {$ref: "#/components/schemas/Model"}}
        "400": {$ref: "#/components/responses/Wrong"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /fit:
    post:
      operationId: postFit
      summary: Whether each workload fits, as gleaner fit -o json gives it
      parameters:
        - $ref: "#/components/parameters/cluster"
        - $ref: "#/components/parameters/namespace"
        - name: same-topology
          in: query
          description: All pods of a workload must go to nodes that share one value of this label.
          schema: {type: string}
          example: kubernetes.io/hostname
        - name: preempt
          in: query
          description: Count with preemption, and name the victims.
          schema: {type: boolean, default: false}
          example: true
        - name: add-nodes
          in: query
          description: NODES=N[@CLUSTER]. Suppose N more nodes like these.
          schema: {type: array, items: {type: string}}
          example: [node-0=2]
        - name: drain
          in: query
          description: NODES[@CLUSTER], as names or a label selector. Suppose that these are drained.
          schema: {type: array, items: {type: string}}
          example: [node-0]
        - name: advise
          in: query
          description: Where it does not fit, say what would make room.
          schema: {type: boolean, default: false}
          example: true
      requestBody:
        required: true
        description: What kubectl apply -f takes, of at most 1 MiB and 100 workloads. The content type is ignored.
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {type: object}}
      responses:
        "200":
          description: One element for each workload, whether it fits or not.
          content:
            application/json:
              schema:
                type: object
                required: [workloads]
                properties:
                  workloads: {type: array, items: {$ref: "#/components/schemas/Workload"}}
        "400": {$ref: "#/components/responses/Wrong"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /why:
    get:
      operationId: getWhy
      summary: What keeps a Pending pod off the nodes, as gleaner why -o json gives it
      parameters:
        - {name: pod, in: query, required: true, description: Its name., schema: {type: string}, example: waiting}
        - $ref: "#/components/parameters/cluster"
        - $ref: "#/components/parameters/namespace"
      responses:
        "200":
          description: One element for each cluster, if any may have the pod.
          content:
            application/json:
              schema:
                type: object
                required: [pod, clusters]
                properties:
                  pod: {type: string}
                  clusters: {type: array, items: {$ref: "#/components/schemas/Why"}}
        "400": {$ref: "#/components/responses/Wrong"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /clusters:
    get:
      operationId: getClusters
      summary: The clusters that are served, and whether each is known
      responses:
        "200":
          description: Those that flags name come first, then the other contexts by name.
          content:
            application/json:
              schema:
                type: object
                required: [clusters]
                properties:
                  clusters: {type: array, items: {$ref: "#/components/schemas/Source"}}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      responses:
        "200": {description: In the text format., content: {text/plain: {schema: {type: string}}}}
        "503": {$ref: "#/components/responses/Unavailable"}
  /healthz:
    get:
      operationId: getHealth
      summary: Liveness
      responses:
        "200": {description: The event loop turns., content: {text/plain: {schema: {type: string}}}}
  /readyz:
    get:
      operationId: getReadiness
      summary: Readiness, with a line for each cluster
      responses:
        "200": {description: Some cluster is known., content: {text/plain: {schema: {type: string}}}}
        "503":
          description: None is, first lists are still arriving, or the process is shutting down.
          content: {text/plain: {schema: {type: string}}}
  /openapi.json:
    get:
      operationId: getOpenAPI
      summary: This document
      responses:
        "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object}}}}
components:
  parameters:
    cluster:
      {name: cluster, in: query, description: Only this cluster., schema: {type: string}, example: member1}
    namespace:
      name: namespace
      in: query
      description: Of the pod, or of objects that name none.
      schema: {type: string, default: default}
      example: team
  responses:
    Wrong:
      description: The query or the body is wrong.
      content: &error
        application/json: {schema: {$ref: "#/components/schemas/Error"}}
    NotFound: {description: There is no such cluster or pod., content: *error}
    TooLarge: {description: The request is past a limit., content: *error}
    Busy:
      description: Too many queries of this weight are running or waiting.
      headers: {Retry-After: {schema: {type: integer}}}
      content: *error
    Unavailable: {description: "The query ran past --query-timeout, or connections are short.", content: *error}
  schemas:
    Error:
      type: object
      required: [status, error]
      properties:
        status: {type: integer}
        error: {type: string, description: "The cause, in one line."}
    Text: {type: [string, "null"]}
    Texts: {type: array, items: {type: string}}
    Count: {type: [integer, "null"], minimum: 0, description: Null where it is unknown.}
    Quantities: {type: object, additionalProperties: {type: string}, description: By resource.}
    Verdict: {enum: [fits, does-not-fit, undetermined]}
    Accuracy: {enum: [exact, upper-bound, unknown]}
    Limits:
      type: array
      items:
        type: object
        required: [reason, nodes]
        properties:
          reason: {type: string}
          resource: {$ref: "#/components/schemas/Text"}
          detail: {$ref: "#/components/schemas/Text"}
          nodes: {type: integer}
    Source:
      type: object
      required: [name, source, known, ageSeconds]
      properties:
        name: {type: string}
        source: {enum: [context, snapshot]}
        known: {type: boolean}
        ageSeconds: {type: [number, "null"], description: "Null for a snapshot, and before the first sync."}
        error: {type: string, description: Why it is unknown.}
        warning: {type: string, description: Why a known cluster has only upper bounds.}
    Model:
      type: object
      required: [name, nodeSummary, resourceSummary]
      properties:
        name: {type: string}
        error: {type: string}
        nodeSummary:
          type: [object, "null"]
          properties: {totalNum: {type: integer}, readyNum: {type: integer}}
        resourceSummary:
          type: [object, "null"]
          properties:
            allocatable: {$ref: "#/components/schemas/Quantities"}
            allocated: {$ref: "#/components/schemas/Quantities"}
            allocating: {$ref: "#/components/schemas/Quantities"}
            allocatableModelings:
              type: array
              items: {type: object, properties: {grade: {type: integer}, count: {type: integer}}}
        stranded: {$ref: "#/components/schemas/Quantities"}
        accelerators: &advice-list {type: [array, "null"], description: See docs/advice.md.}
        freeNode: &advice {type: [object, "null"], description: See docs/advice.md.}
    Workload:
      type: object
      required: [kind, namespace, name, wanted, verdict, clusters]
      properties:
        kind: {type: string}
        namespace: {type: string}
        name: {type: string}
        wanted: {$ref: "#/components/schemas/Count"}
        verdict: {$ref: "#/components/schemas/Verdict"}
        whole: {type: boolean, description: "All its pods need room at once, in one cluster."}
        topologyKey: {$ref: "#/components/schemas/Text"}
        roles:
          type: array
          items: {type: object, properties: {name: {$ref: "#/components/schemas/Text"}, wanted: {type: integer}}}
        doubts: {$ref: "#/components/schemas/Texts"}
        notes: {$ref: "#/components/schemas/Texts"}
        clusters: {type: array, items: {$ref: "#/components/schemas/Fit"}}
    Fit:
      type: object
      description: What one cluster says of a workload.
      required: [name, additionalReplicas, accuracy, pendingPods, limitedBy, uncounted, error, verdict]
      properties:
        name: {type: string}
        additionalReplicas: {$ref: "#/components/schemas/Count"}
        accuracy: {$ref: "#/components/schemas/Accuracy"}
        certainReplicas: {$ref: "#/components/schemas/Count"}
        warnings: {$ref: "#/components/schemas/Texts"}
        pendingPods: {$ref: "#/components/schemas/Count"}
        limitedBy: {$ref: "#/components/schemas/Limits"}
        uncounted: {$ref: "#/components/schemas/Texts"}
        uncountedDetails: {$ref: "#/components/schemas/Texts"}
        error: {$ref: "#/components/schemas/Text"}
        verdict: {$ref: "#/components/schemas/Verdict"}
        roles:
          type: array
          description: Each role of a job that has several, counted by itself.
          items:
            type: object
            properties:
              name: {$ref: "#/components/schemas/Text"}
              wanted: {type: integer}
              additionalReplicas: {$ref: "#/components/schemas/Count"}
              certainReplicas: {$ref: "#/components/schemas/Count"}
              warnings: {$ref: "#/components/schemas/Texts"}
              accuracy: {$ref: "#/components/schemas/Accuracy"}
              limitedBy: {$ref: "#/components/schemas/Limits"}
              uncounted: {$ref: "#/components/schemas/Texts"}
              uncountedDetails: {$ref: "#/components/schemas/Texts"}
        packing:
          type: [object, "null"]
          description: For a job that is whole. See docs/packing.md.
          properties:
            placement:
              type: [array, "null"]
              items:
                type: object
                properties: {role: {$ref: "#/components/schemas/Text"}, node: {type: string}, pods: {type: integer}}
            domain: {$ref: "#/components/schemas/Text"}
            proof: {$ref: "#/components/schemas/Text"}
            why: {$ref: "#/components/schemas/Text"}
        queue: {type: [object, "null"], description: What Kueue would do. See docs/kueue.md.}
        preemption: *advice
        whatIf: *advice
        moreNodes: *advice
        freeNode: *advice
        accelerators: *advice-list
        advisedRole: {$ref: "#/components/schemas/Text"}
    Why:
      type: object
      required: [name, namespace, state, summary]
      properties:
        name: {type: string}
        namespace: {type: string}
        state: {type: string}
        summary: {type: string}
        node: {$ref: "#/components/schemas/Text"}
        gates: {$ref: "#/components/schemas/Texts"}
        nodeGroups: *advice-list
        nearestMiss: *advice
        preemption: *advice
        schedulerMessage: {$ref: "#/components/schemas/Text"}
        uncounted: {$ref: "#/components/schemas/Texts"}
        error: {$ref: "#/components/schemas/Text"}
