{{- if .Values.prometheusRule.enabled }}
{{- /* One Prometheus may watch several releases, so every selector is narrowed to this one. */}}
{{- $job := printf "%s-api" (include "evenwire.name" .) }}
{{- $scope := printf "job=%q,namespace=%q" $job .Release.Namespace }}
{{- $rules := .Files.Get "files/alerts.yml" | fromYaml }}
{{- range $rules.groups }}
{{- range .rules }}
{{- $expr := replace "job=\"evenwire\"" $scope .expr }}
{{- $expr = regexReplaceAll "evenwire_\\w+\\{" $expr (printf "${0}%s," $scope) }}
{{- $expr = regexReplaceAll "(evenwire_\\w+)([^\\w{]|$)" $expr (printf "${1}{%s}${2}" $scope) }}
{{- $_ := set . "expr" (trim $expr) }}
{{- $_ = merge .labels (dict "job" $job "namespace" $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- $metadata := include "evenwire.metadata" (list . "api") | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- mergeOverwrite $metadata (pick .Values.prometheusRule "labels") | toYaml | nindent 2 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
