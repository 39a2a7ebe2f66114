# For compose.yaml, where the service's name has an address for each instance.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: millrace
    dns_sd_configs:
      - { names: [warehouse], type: A, port: 9464 }
