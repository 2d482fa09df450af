# Sends every alert to a channel. The file named below holds the address that `commons webhook add` prints.
#
#     alertmanager --config.file=examples/alertmanager.yml
route:
  receiver: commons
  group_by: [alertname]
  group_wait: 1s

receivers:
  - name: commons
    slack_configs:
      - api_url_file: /etc/alertmanager/commons-webhook
        send_resolved: true
        text: |-
          {{ range .Alerts }}*{{ .Labels.severity }}* on `{{ .Labels.instance }}`: {{ .Annotations.summary }}
          {{ end }}
        actions:
          - type: button
            text: 'Runbook :green_book:'
            url: '{{ (index .Alerts 0).Annotations.runbook_url }}'
