# The hub tells of silent bridges. These rules watch the hub, and the alerts that nobody has answered.
groups:
  - name: spanwatch-fleet
    rules:
      - alert: SpanwatchHubDeaf
        expr: absent(spanwatch_fleet_listening == 1)
        for: 10m
        annotations:
          summary: The hub is not running, or does not hear its broker.
      - alert: SpanwatchHubCannotPage
        expr: spanwatch_fleet_undelivered_notifications > 0
        for: 30m
        annotations:
          summary: A mail or webhook target refuses the hub's pages.
      - alert: SpanwatchAlertUnanswered
        expr: spanwatch_fleet_site_unacknowledged_alerts > 0 and on (site) spanwatch_fleet_site_concern{concern=~"damage|changed"}
        for: 1h
        annotations:
          summary: "{{ $labels.site }} has changed, and nobody has acknowledged its alert."
