{{- /* The rules that values.schema.json cannot state, or not with a message that gives the fix. */}}
{{- $name := include "evenwire.name" . }}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,40}$" $name) }}
{{- fail (printf "The release's name gives objects the name %s. That must start with a letter, and have no dot and at most 41 characters." $name) }}
{{- end }}
{{- range $way := list "httpRoute" "ingress" }}
{{- if and (get $.Values $way).enabled (not (get $.Values $way).host) }}
{{- fail (printf "%s.host is empty. Give the name by which hosts and tenants will reach the API." $way) }}
{{- end }}
{{- end }}
{{- with .Values.httpRoute }}
{{- if and .enabled (not .parentRefs) }}
{{- fail "httpRoute.parentRefs is empty. Give a Gateway's name, and its HTTPS listener as sectionName." }}
{{- end }}
{{- if and .enabled (ne (empty $.Values.api.tlsSecret) (not (or .backendHost .backendCaConfigMap))) }}
{{- fail "api.tlsSecret goes with httpRoute.backendHost or httpRoute.backendCaConfigMap, by which the Gateway verifies that certificate." }}
{{- end }}
{{- end }}
{{- if and (ne .Values.service.type "ClusterIP") (not .Values.api.tlsSecret) }}
{{- fail (printf "service.type %s would send client keys out of the cluster in the clear. Set api.tlsSecret, or use httpRoute." .Values.service.type) }}
{{- end }}
{{- with .Values.gateway }}
{{- if .enabled }}
{{- if not .url }}
{{- fail "gateway.url is empty. Give the URL under which services get their names, such as https://sites.example.org." }}
{{- end }}
{{- if not .tokenSecret }}
{{- fail "gateway.tokenSecret is empty. Install without gateways first, and put a token from `evenwire tokens create --role gateway` in a Secret." }}
{{- end }}
{{- if not (or .tlsSecret .acme.directory) }}
{{- fail "Gateways need certificates. Set gateway.acme.directory or gateway.tlsSecret, or both." }}
{{- end }}
{{- if not (include "evenwire.tlsSecret" $) }}
{{- fail "gateway.enabled would send services' keys across the cluster in the clear. Set api.tlsSecret, or use httpRoute." }}
{{- end }}
{{- if ne (empty $.Values.api.tlsSecret) (not (or .apiUrl .apiCaConfigMap)) }}
{{- fail "api.tlsSecret goes with gateway.apiUrl or gateway.apiCaConfigMap, by which gateways verify that certificate." }}
{{- end }}
{{- range $name, $_ := .options }}
{{- if has $name (list "url" "token-file" "state" "https" "http" "udp" "admin" "ca-file" "cert-file" "key-file" "acme-directory" "acme-email") }}
{{- fail (printf "gateway.options sets %s, which the chart sets itself. Set it through the value that values.yaml has for it." $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.store }}
{{- if and .url .existingClaim }}
{{- fail "store.url and store.existingClaim are both set. Give one of them." }}
{{- end }}
{{- if and (not .url) (or .endpoint .region .existingSecret) }}
{{- fail "store.url is empty, though other values describe a bucket. Give it as s3://BUCKET." }}
{{- end }}
{{- if and $.Values.postgresql.existingSecret (include "evenwire.ownClaim" $) }}
{{- fail "The API and the workers must share one store for what tenants publish. Set store.url to a bucket, or store.existingClaim to a ReadWriteMany volume." }}
{{- end }}
{{- with and .existingClaim (lookup "v1" "PersistentVolumeClaim" $.Release.Namespace .existingClaim) }}
{{- if not (has "ReadWriteMany" .spec.accessModes) }}
{{- fail (printf "store.existingClaim %s is not ReadWriteMany, so pods on different nodes could not share it." .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .Values.prometheusRule.enabled (not .Values.serviceMonitor.enabled) }}
{{- fail "prometheusRule.enabled needs serviceMonitor.enabled: the rules read the series that it scrapes." }}
{{- end }}
{{- if and .Values.repointHook.existingSecret (not .Values.repointHook.script) }}
{{- fail "repointHook.existingSecret is set, but repointHook.script is empty." }}
{{- end }}
{{- if and .Values.repointHook.script (not (hasPrefix "#!" .Values.repointHook.script)) }}
{{- fail "repointHook.script must be the script's text, from its #! line on. Give it with --set-file." }}
{{- end }}
{{- if and (not .Values.encryptionKeys.existingSecret) (ne .Values.encryptionKeys.existingSecretKey "encryption-keys") }}
{{- fail "encryptionKeys.existingSecretKey is set, but encryptionKeys.existingSecret is empty." }}
{{- end }}
{{- range include "evenwire.settings" (list . (list "keys" "hooks" "store")) | fromYamlArray }}
{{- $own := .name }}
{{- range $.Values.extraEnv }}
{{- if eq .name $own }}
{{- fail (printf "extraEnv sets %s, which the chart sets itself. Set it through the value that values.yaml has for it." $own) }}
{{- end }}
{{- end }}
{{- end }}
{{- $volumes := list }}
{{- range .Values.extraVolumes }}
{{- if has .name (concat $volumes (list "tmp" "keys" "tls" "hooks" "store")) }}
{{- fail (printf "extraVolumes: the name %s is taken." .name) }}
{{- end }}
{{- $volumes = append $volumes .name }}
{{- end }}
{{- range .Values.extraVolumeMounts }}
{{- if not (has .name $volumes) }}
{{- fail (printf "extraVolumeMounts names %s, which extraVolumes lacks." .name) }}
{{- end }}
{{- end }}
