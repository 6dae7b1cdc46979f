"""Exchanges ▶ OpenTelemetry traces, in a process of its own, which `sidecar.exporting` runs.

The log is the queue. The exporter only reads it, and moves its bookmark when the receiver has
said yes, so an outage costs no memory and holds up neither relay nor recorder.

    exporter   reads what follows the bookmark, sends it, and tries again
    health     what /metrics makes of the bookmark, which says how far it has come
    spans      one exchange ▶ its spans, in the GenAI conventions; no I/O
    content    prompts and replies as attributes, within limits
    protobuf   spans ▶ OTLP's messages
    receiver   OTLP/HTTP, and what each of its answers means
"""
