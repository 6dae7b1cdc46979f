"""`dgxlens gpu-exporter`: NVML's readings, for Prometheus.

It reads NVML. A reading that the GPU does not give, such as a Spark's GPU
memory, is left out and never made a zero. A deploy runs it for you.
"""

import argparse
import signal

from prometheus_client import CollectorRegistry, start_http_server

from dgxlens.errors import UserError
from dgxlens.monitor.gpus import GpuCollector


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--address", default="127.0.0.1", help="to listen on (default: %(default)s)"
    )
    parser.add_argument(
        "--port", type=int, default=9401, help="to listen on (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> int:
    registry = CollectorRegistry()
    registry.register(GpuCollector())
    try:
        start_http_server(args.port, args.address, registry)
    except (OSError, OverflowError) as error:
        raise UserError(f"cannot listen on {args.address} port {args.port}: {error}") from None
    signal.pause()
    return 0
