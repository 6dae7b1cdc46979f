---
groups:
  - name: dgxlens
    rules:
      # A timestamp, because increase() cannot see the first step of a counter that is new.
      - alert: LeakOnTheWire
        expr: >-
          time() - dgxlens_last_finding_timestamp_seconds{kind=~"tool-call-leaked|reasoning-leaked"}
          < 900
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} in a reply to {{ $labels.agent }} on {{ $labels.host }}"
          description: "See it, with its cause: dgxlens log --since 1h --finding {{ $labels.kind }}"

      - alert: WireLogNotRecording
        expr: dgxlens_recording_healthy == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Traffic on {{ $labels.host }} flows and is not being logged"
          description: "See why on the host: journalctl -u dgxlens-wirelog"

      - alert: WireLogDamaged
        expr: dgxlens_damaged_stores > 0
        labels: {severity: warning}
        annotations:
          summary: "A damaged wire log was set aside on {{ $labels.host }}"
          description: "Recording goes on in a new one. See journalctl -u dgxlens-wirelog"

      - alert: TargetDown
        expr: up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.host }} does not answer"
          description: "See why on the host: systemctl status 'dgxlens-*'"
