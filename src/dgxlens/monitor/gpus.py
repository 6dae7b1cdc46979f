"""NVML -> metrics. A reading that the GPU does not give is left out, never made a zero."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import pynvml
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

_READINGS: dict[str, tuple[str, Callable[[Any], float]]] = {
    "utilization_ratio": (
        "Share of the time in which a kernel ran.",
        lambda gpu: pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100,
    ),
    "memory_used_bytes": (
        "GPU memory in use. A DGX Spark reports none: see the host's.",
        lambda gpu: pynvml.nvmlDeviceGetMemoryInfo(gpu).used,
    ),
    "memory_total_bytes": (
        "GPU memory installed.",
        lambda gpu: pynvml.nvmlDeviceGetMemoryInfo(gpu).total,
    ),
    "power_watts": ("Power drawn.", lambda gpu: pynvml.nvmlDeviceGetPowerUsage(gpu) / 1000),
    "temperature_celsius": (
        "Temperature of the die.",
        lambda gpu: pynvml.nvmlDeviceGetTemperature(gpu, pynvml.NVML_TEMPERATURE_GPU),
    ),
    "clock_hertz": (
        "Clock of the streaming multiprocessors.",
        lambda gpu: pynvml.nvmlDeviceGetClockInfo(gpu, pynvml.NVML_CLOCK_SM) * 1e6,
    ),
}


class GpuCollector(Collector):
    def __init__(self) -> None:
        self._started = False

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gpus = self._gpus()
        yield GaugeMetricFamily(
            "dgxlens_gpu_nvml_up", "Whether NVML answered for every GPU.", value=bool(gpus)
        )
        for name, (description, read) in _READINGS.items():
            family = GaugeMetricFamily(f"dgxlens_gpu_{name}", description, labels=["gpu", "name"])
            for gpu, labels in gpus:
                with contextlib.suppress(pynvml.NVMLError):
                    family.add_metric(labels, read(gpu))
            yield family

    def _gpus(self) -> list[tuple[Any, list[str]]]:
        try:
            if not self._started:  # tried at each scrape: the driver may load after we start
                pynvml.nvmlInit()
                self._started = True
            handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            return [
                (gpu, [str(index), pynvml.nvmlDeviceGetName(gpu)])
                for index, gpu in enumerate(handles)
            ]
        except pynvml.NVMLError:
            return []
