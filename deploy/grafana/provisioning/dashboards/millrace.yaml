apiVersion: 1
providers:
  - { name: Millrace, type: file, options: { path: /var/lib/grafana/dashboards } }
