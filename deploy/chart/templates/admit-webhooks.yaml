{{- if include "gleaner.admits" . }}
{{- $name := printf "%s-admit" (include "gleaner.name" .) }}
{{- $admit := .Values.admit }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $secret := include "gleaner.admitSecret" . }}
{{- $issued := ($admit.certManager).enabled }}
{{- $tls := dict }}
{{- if not $issued }}
{{- $tls = (lookup "v1" "Secret" .Release.Namespace $secret).data | default dict }}
{{- if not (and (get $tls "ca.crt") (get $tls "tls.crt") (get $tls "tls.key")) }}
{{- /* The CA's key is not kept, so it can sign nothing else. */}}
{{- $ca := genCAWithKey $name 3650 (genPrivateKey "ecdsa") }}
{{- $cert := genSignedCertWithKey $name nil (list $host) 3650 $ca (genPrivateKey "ecdsa") }}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {{- include "gleaner.admitMetadata" (list . "-tls") | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $tls }}
{{- else }}
{{- if not $admit.certManager.issuerRef }}
# A CA that outlives the certificate, so that the API server trusts the old and the renewed one alike.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "gleaner.admitMetadata" (list . "-root") | nindent 2 }}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "gleaner.admitMetadata" (list . "-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  duration: 87600h
  secretName: {{ $name }}-ca
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "gleaner.admitMetadata" (list . "-ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "gleaner.admitMetadata" (list . "") | nindent 2 }}
spec:
  dnsNames: [{{ $host }}]
  secretName: {{ $secret }}
  issuerRef: {{ toJson ($admit.certManager.issuerRef | default (dict "name" (print $name "-ca"))) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "gleaner.labels" (list . "admit") | nindent 4 }}
  {{- if $issued }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
{{- $excluded := concat (list "kube-system" "kube-public" "kube-node-lease" .Release.Namespace) ($admit.excludeNamespaces | default list) | uniq }}
# The label is on the namespace, on the object, or only on the template of a Job. The last only warns.
webhooks:
{{- range $scope := list "namespace" "workload" "job" "warn" }}
{{- if or (ne $scope "warn") $admit.warnEverywhere }}
  - name: {{ $scope }}.admit.gleaner.dev
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        path: {{ get (dict "namespace" "/mutate/namespace" "warn" "/warn") $scope | default "/mutate/workload" }}
      {{- if not $issued }}
      caBundle: {{ get $tls "ca.crt" }}
      {{- end }}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: {{ int ($admit.timeoutSeconds | default 2) }}
    sideEffects: NoneOnDryRun
    reinvocationPolicy: {{ ternary "Never" "IfNeeded" (eq $scope "warn") }}
    rules:
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}
      {{- if ne $scope "job" }}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [cronjobs]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets]}
      {{- end }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $excluded }}}
        - {key: gleaner.dev/batch, operator: {{ ternary "In" "NotIn" (eq $scope "namespace") }}, values: ["true"]}
    {{- if ne $scope "namespace" }}
    objectSelector:
      matchExpressions:
        - {key: gleaner.dev/batch, operator: {{ ternary "Exists" "DoesNotExist" (eq $scope "workload") }}}
    {{- end }}
    {{- if eq $scope "job" }}
    matchConditions:
      - name: template-is-labelled
        expression: '"gleaner.dev/batch" in object.spec.template.?metadata.?labels.orValue({})'
    {{- else if eq $scope "warn" }}
    matchConditions:
      - name: asks-for-batch-resources
        expression: >-
          [has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template.spec :
           has(object.spec.template) ? object.spec.template.spec : object.spec].exists(spec,
            (spec.?containers.orValue([]) + spec.?initContainers.orValue([])).exists(container,
              [container.?resources.?requests.orValue({}), container.?resources.?limits.orValue({})].exists(amounts,
                amounts.exists(name, name.startsWith("kubernetes.io/batch-")))))
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
