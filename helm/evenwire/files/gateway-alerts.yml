# Prometheus alert rules. Scrape every gateway's --admin port under the job name `evenwire-gateway`.
groups:
  - name: evenwire-gateway
    rules:
      - alert: EvenwireGatewaysDown
        expr: absent(up{job="evenwire-gateway"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway answers.
          description: No browser can read a service, nor any reader whose config names the gateways.

      - alert: EvenwireGatewayNotSyncing
        expr: time() - evenwire_gateway_last_sync_timestamp_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A gateway cannot reach the control plane, or its token is refused.
          description: It serves from old routes, and misses other gateways' spending. Read its log.

      - alert: EvenwireCertificatesAwaited
        expr: evenwire_gateway_certificates_awaited > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Names have no certificate, so browsers cannot open them.
          description: The gateway's log has the names, and what the ACME server said.
