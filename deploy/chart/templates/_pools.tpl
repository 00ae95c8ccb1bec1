{{/* Node pools: which nodes each DaemonSet of agents runs on, and with what. */}}

{{/* Takes a label selector. Gives its requirements as a JSON list. */}}
{{- define "gleaner.requirements" -}}
{{- $all := .matchExpressions | default list }}
{{- range $key, $value := .matchLabels }}
{{- $all = append $all (dict "key" $key "operator" "In" "values" (list $value)) }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* Takes (list TERM REQUIREMENTS). Gives a node selector term that needs both, as JSON. */}}
{{- define "gleaner.termWith" -}}
{{- toJson (set (deepCopy (first .)) "matchExpressions" (concat ((first .).matchExpressions | default list) (last .))) }}
{{- end }}

{{/* Takes (list AFFINITY TERMS). Gives that node affinity with these required terms, as JSON. */}}
{{- define "gleaner.affinityWith" -}}
{{- /* The list may not be empty, and an empty term selects no node. */}}
{{- $required := dict "nodeSelectorTerms" (last . | default (list dict)) }}
{{- toJson (set (deepCopy (first .)) "requiredDuringSchedulingIgnoredDuringExecution" $required) }}
{{- end }}

{{/* Takes (list ITEMS OVERRIDES KEY). Gives both as one JSON list, without the items that an override replaces. */}}
{{- define "gleaner.overlay" -}}
{{- $overrides := index . 1 | default list }}
{{- $key := last . }}
{{- $replaced := list }}
{{- range $overrides }}{{ $replaced = append $replaced (get . $key) }}{{ end }}
{{- $kept := list }}
{{- range first . }}{{ if not (has (get . $key) $replaced) }}{{ $kept = append $kept . }}{{ end }}{{ end }}
{{- toJson (concat $kept $overrides) }}
{{- end }}

{{/*
Gives a JSON list with the values of `agent` for each DaemonSet, and in them its `name` and `pool`. The first is for
the nodes of no pool. No node is selected twice.
*/}}
{{- define "gleaner.daemonSets" -}}
{{- $agent := omit .Values.agent "pools" "config" }}
{{- $name := include "gleaner.name" . }}
{{- $affinity := $agent.nodeAffinity | default dict }}
{{- $opposite := dict "In" "NotIn" "NotIn" "In" "Exists" "DoesNotExist" "DoesNotExist" "Exists" }}
{{- /* The terms of the nodes that no pool has taken so far. */}}
{{- $rest := list dict }}
{{- with $affinity.requiredDuringSchedulingIgnoredDuringExecution }}{{ $rest = compact .nodeSelectorTerms }}{{ end }}
{{- $pools := list }}
{{- range $pool := .Values.agent.pools }}
  {{- $requirements := fromJsonArray (include "gleaner.requirements" $pool.nodeSelector) }}
  {{- $own := list }}
  {{- $others := list }}
  {{- range $term := $rest }}
    {{- $own = append $own (fromJson (include "gleaner.termWith" (list $term $requirements))) }}
    {{- /* A node is outside the pool if it fails any one requirement. */}}
    {{- range $requirements }}
      {{- $failed := set (deepCopy .) "operator" (get $opposite .operator) }}
      {{- $others = append $others (fromJson (include "gleaner.termWith" (list $term (list $failed)))) }}
    {{- end }}
  {{- end }}
  {{- if gt (len $others) 256 }}
    {{- fail "agent.pools: keeping these pools apart takes over 256 node selector terms; select each pool by one label" }}
  {{- end }}
  {{- $values := deepCopy $agent }}
  {{- range $key, $value := pick $pool "gpu" "runtimeClassName" "privileged" "resources" }}
    {{- $_ := set $values $key $value }}
  {{- end }}
  {{- range $list, $key := dict "env" "name" "volumes" "name" "volumeMounts" "mountPath" }}
    {{- $_ := set $values $list (fromJsonArray (include "gleaner.overlay" (list (index $agent $list) (index $pool $list) $key))) }}
  {{- end }}
  {{- $_ := set $values "podAnnotations" (mergeOverwrite dict ($agent.podAnnotations | default dict) ($pool.podAnnotations | default dict)) }}
  {{- /* A first pool that selects every node has nothing to add. */}}
  {{- if or $requirements (ne (toJson $rest) "[{}]") }}
    {{- $_ := set $values "nodeAffinity" (fromJson (include "gleaner.affinityWith" (list $affinity $own))) }}
  {{- end }}
  {{- $pools = append $pools (merge $values (dict "name" (print $name "-pool-" $pool.name) "pool" $pool.name)) }}
  {{- $rest = $others }}
{{- end }}
{{- if $pools }}
  {{- $_ := set $agent "nodeAffinity" (fromJson (include "gleaner.affinityWith" (list $affinity $rest))) }}
{{- end }}
{{- toJson (prepend $pools (set $agent "name" $name)) }}
{{- end }}

{{/* The agents' config file. Each pool is an entry of nodeConfigs, ahead of any that agent.config has. */}}
{{- define "gleaner.config" -}}
{{- $config := deepCopy (.Values.agent.config | default dict) }}
{{- $entries := list }}
{{- range .Values.agent.pools }}
  {{- $entries = append $entries (set (set (deepCopy (.config | default dict)) "name" .name) "nodeSelector" .nodeSelector) }}
{{- end }}
{{- $entries = concat $entries ($config.nodeConfigs | default list) }}
{{- $names := list }}
{{- range $entries }}
  {{- if has .name $names }}{{ fail (print "agent.pools and agent.config.nodeConfigs: two pools are named " .name) }}{{ end }}
  {{- $names = append $names .name }}
{{- end }}
{{- if $entries }}{{ $_ := set $config "nodeConfigs" $entries }}{{ end }}
{{- toYaml $config }}
{{- end }}
