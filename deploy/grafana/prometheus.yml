# For a Prometheus on the hub's own computer. Put rules.yml beside it.
rule_files: [rules.yml]

scrape_configs:
  - job_name: spanwatch-fleet
    scrape_interval: 1m
    static_configs:
      - targets: ["127.0.0.1:8643"]
