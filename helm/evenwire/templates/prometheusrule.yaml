{{- if .Values.prometheusRule.enabled }}
{{- /* Each file of rules, and the Service whose name the Prometheus Operator gives to its job. */}}
{{- $services := dict "alerts.yml" "api" }}
{{- if .Values.gateway.enabled }}
{{- $_ := set $services "gateway-alerts.yml" "gateway-admin" }}
{{- end }}
{{- $groups := list }}
{{- range $file, $service := $services }}
{{- /* One Prometheus may watch several releases, so every selector is narrowed to this one. */}}
{{- $job := printf "%s-%s" (include "evenwire.name" $) $service }}
{{- $scope := printf "job=%q,namespace=%q" $job $.Release.Namespace }}
{{- range ($.Files.Get (printf "files/%s" $file) | fromYaml).groups }}
{{- range .rules }}
{{- $expr := regexReplaceAll "job=\"[a-z-]+\"" .expr $scope }}
{{- $expr = regexReplaceAll "evenwire_\\w+\\{" $expr (printf "${0}%s," $scope) }}
{{- $expr = regexReplaceAll "(evenwire_\\w+)([^\\w{]|$)" $expr (printf "${1}{%s}${2}" $scope) }}
{{- $_ := set . "expr" (trim $expr) }}
{{- $_ = merge .labels (dict "job" $job "namespace" $.Release.Namespace) }}
{{- end }}
{{- $groups = append $groups . }}
{{- end }}
{{- end }}
{{- $metadata := include "evenwire.metadata" (list . "api") | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- mergeOverwrite $metadata (pick .Values.prometheusRule "labels") | toYaml | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
