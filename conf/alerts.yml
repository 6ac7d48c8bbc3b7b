# Prometheus rules for an ensemble that is scraped as one job named "rookery".
groups:
  - name: rookery
    rules:
      - alert: RookeryDown
        expr: up{job="rookery"} == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: RookeryWithoutQuorum
        expr: rookery_serving == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has no quorum, and takes no writes."
      - alert: RookeryVoterMissing
        expr: quorum_size - 1 - (synced_followers - synced_non_voting_followers) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} voters are not following {{ $labels.instance }}."
      - alert: RookeryFrequentElections
        expr: increase(election_time_count[15m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps electing leaders. Its log says why."
      - alert: RookeryDigestMismatch
        expr: digest_mismatches_count > 0
        labels: { severity: critical }
        annotations:
          summary: "The tree of {{ $labels.instance }} differs from the leader's."
      - alert: RookeryBackgroundErrors
        expr: increase(unrecoverable_error_count[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has failed to write a snapshot, purge or read a log."
      - alert: RookerySlowDisk
        expr: rate(fsynctime_sum[5m]) / clamp_min(rate(fsynctime_count[5m]), 0.001) > 100
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An fsync takes {{ $value | humanize }} ms on {{ $labels.instance }}."
      - alert: RookerySlowWrites
        expr: updatelatency{quantile="0.99"} > 500
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "One write in a hundred takes {{ $value | humanize }} ms on {{ $labels.instance }}."
      - alert: RookeryDiskFilling
        expr: rookery_disk_free_bytes / rookery_disk_bytes < 0.1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."
      - alert: RookeryDescriptorsRunningOut
        expr: open_file_descriptor_count / max_file_descriptor_count > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors."
      - alert: RookeryRefusingConnections
        expr: increase(connection_rejected[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses connections. Its log names the address and the limit."
      - alert: RookeryCertificateExpiring
        expr: (rookery_certificate_expiry_seconds - time()) / 86400 < 14
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.port }} certificate of {{ $labels.instance }} has {{ $value | humanize }} days left."
