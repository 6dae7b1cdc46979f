"""NVML -> metrics. A reading that the GPU does not give is left out, never made a zero."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import pynvml
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dgxlens.monitor.xids import XidWatch

THROTTLE_REASONS = {
    "power_cap": 0x04,
    "hw_slowdown": 0x08,
    "sw_thermal": 0x20,
    "hw_thermal": 0x40,
    "power_brake": 0x80,
}
"""The bits of NVML's mask that cost speed under load. DCGM uses the same."""

_LABELS = ["gpu", "name"]


def _shares_host_ram(gpu: Any) -> bool:
    try:
        return not pynvml.nvmlDeviceGetMemoryInfo(gpu).total
    except pynvml.NVMLError_NotSupported:
        return True


def _memory(gpu: Any) -> Any:
    memory = pynvml.nvmlDeviceGetMemoryInfo(gpu)
    if not memory.total:
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
    return memory


def _throttling(gpu: Any) -> Mapping[str, float]:
    try:
        mask = pynvml.nvmlDeviceGetCurrentClocksEventReasons(gpu)
    except pynvml.NVMLError_FunctionNotFound:  # an older driver
        mask = pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(gpu)
    return {reason: bool(mask & bit) for reason, bit in THROTTLE_REASONS.items()}


def _ecc_errors(gpu: Any) -> Mapping[str, float]:
    types = {
        "corrected": pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED,
        "uncorrected": pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
    }
    return {
        name: pynvml.nvmlDeviceGetTotalEccErrors(gpu, code, pynvml.NVML_VOLATILE_ECC)
        for name, code in types.items()
    }


_READINGS: dict[str, tuple[str, Callable[[Any], float]]] = {
    "utilization_ratio": (
        "Share of the time in which a kernel ran.",
        lambda gpu: pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100,
    ),
    "memory_used_bytes": (
        "GPU memory in use. A DGX Spark reports none: see the host's.",
        lambda gpu: _memory(gpu).used,
    ),
    "memory_total_bytes": ("GPU memory installed.", lambda gpu: _memory(gpu).total),
    "shares_host_ram": ("1 if the GPU has no memory of its own, as on a Spark.", _shares_host_ram),
    "power_watts": ("Power drawn.", lambda gpu: pynvml.nvmlDeviceGetPowerUsage(gpu) / 1000),
    "power_limit_watts": (
        "The power at which the GPU slows itself.",
        lambda gpu: pynvml.nvmlDeviceGetEnforcedPowerLimit(gpu) / 1000,
    ),
    "temperature_celsius": (
        "Temperature of the die.",
        lambda gpu: pynvml.nvmlDeviceGetTemperature(gpu, pynvml.NVML_TEMPERATURE_GPU),
    ),
    "slowdown_temperature_celsius": (
        "The temperature at which the GPU slows itself.",
        lambda gpu: pynvml.nvmlDeviceGetTemperatureThreshold(
            gpu, pynvml.NVML_TEMPERATURE_THRESHOLD_SLOWDOWN
        ),
    ),
    "clock_hertz": (
        "Clock of the streaming multiprocessors.",
        lambda gpu: pynvml.nvmlDeviceGetClockInfo(gpu, pynvml.NVML_CLOCK_SM) * 1e6,
    ),
    "max_clock_hertz": (
        "Highest clock of the streaming multiprocessors.",
        lambda gpu: pynvml.nvmlDeviceGetMaxClockInfo(gpu, pynvml.NVML_CLOCK_SM) * 1e6,
    ),
    "dram_clock_hertz": (
        "Clock of the GPU's memory.",
        lambda gpu: pynvml.nvmlDeviceGetClockInfo(gpu, pynvml.NVML_CLOCK_MEM) * 1e6,
    ),
}


class _Gpu(NamedTuple):
    handle: Any
    labels: list[str]


class GpuCollector(Collector):
    def __init__(self, patience_seconds: float = 4) -> None:
        self._patience_seconds = patience_seconds
        self._started = False
        self._names: dict[int, str] = {}
        """Of every GPU ever seen, so that one which vanishes is reported as down."""
        self._xids = XidWatch()
        self._reading = threading.Lock()

    def collect(self) -> Iterator[Metric]:
        """A call into a sick driver can block for good. It holds up one thread, and no scrape."""
        answers: list[list[Metric]] = []

        def read() -> None:
            try:
                answers.append(list(self._read()))
            finally:
                self._reading.release()

        if self._reading.acquire(timeout=self._patience_seconds):
            reader = threading.Thread(target=read, daemon=True)
            reader.start()
            reader.join(self._patience_seconds)
        yield from answers[0] if answers else [_nvml_up(False)]

    def _read(self) -> Iterator[Metric]:
        answering = self._answering()
        self._xids.count_queued()
        yield _nvml_up(bool(answering) and len(answering) == len(self._names))
        up = _gauge("up", "0 if the GPU does not answer, as after it fell off the bus.")
        for index in self._names:
            up.add_metric(self._labels(index), index in answering)
        yield up
        gpus = [_Gpu(handle, self._labels(index)) for index, handle in answering.items()]
        yield from _readings(gpus)
        yield from self._xid_errors()

    def _answering(self) -> dict[int, Any]:
        """The handle of each GPU that answers, by index."""
        try:
            if not self._started:  # tried at each scrape: the driver may load after we start
                pynvml.nvmlInit()
                self._started = True
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError:
            self._let_go()
            return {}
        handles = {}
        for index in range(count):
            self._names.setdefault(index, "")
            with contextlib.suppress(pynvml.NVMLError):
                handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                self._names[index] = pynvml.nvmlDeviceGetName(handle)
                self._xids.watch(index, handle)
                # NVML knows handle and name by heart. This question goes to the GPU.
                with contextlib.suppress(pynvml.NVMLError_NotSupported):
                    pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU)
                handles[index] = handle
        return handles

    def _let_go(self) -> None:
        """So that the next scrape meets a driver that was loaded again."""
        self._xids.let_go()
        if self._started:
            with contextlib.suppress(pynvml.NVMLError):
                pynvml.nvmlShutdown()
        self._started = False

    def _labels(self, index: int) -> list[str]:
        return [str(index), self._names[index]]

    def _xid_errors(self) -> Iterator[Metric]:
        totals = CounterMetricFamily(
            "dgxlens_gpu_xid_errors", "Xid errors since the exporter started.", labels=_LABELS
        )
        for index, total in self._xids.totals.items():
            totals.add_metric(self._labels(index), total)
        last = _gauge("last_xid_timestamp_seconds", "When the GPU last raised this Xid.", "xid")
        for (index, xid), moment in self._xids.last_seen.items():
            last.add_metric([*self._labels(index), str(xid)], moment)
        yield from (totals, last)


def _readings(gpus: list[_Gpu]) -> Iterator[Metric]:
    for name, (description, read) in _READINGS.items():
        family = _gauge(name, description)
        for labels, value in _given(read, gpus):
            family.add_metric(labels, value)
        yield family

    info = _gauge("info", "Which GPU this is, and its driver.", "uuid", "driver")
    for labels, uuid in _given(pynvml.nvmlDeviceGetUUID, gpus):
        with contextlib.suppress(pynvml.NVMLError):
            info.add_metric([*labels, uuid, pynvml.nvmlSystemGetDriverVersion()], 1)
    yield info

    throttled = _gauge("throttled", "1 while the GPU runs slowly for this reason.", "reason")
    ecc = CounterMetricFamily(
        "dgxlens_gpu_ecc_errors",
        "Memory errors since the driver was loaded.",
        labels=[*_LABELS, "type"],
    )
    for split, read_all in ((throttled, _throttling), (ecc, _ecc_errors)):
        for labels, values in _given(read_all, gpus):
            for label, value in values.items():
                split.add_metric([*labels, label], value)
        yield split


def _given(read: Callable[[Any], Any], gpus: list[_Gpu]) -> Iterator[tuple[list[str], Any]]:
    for gpu in gpus:
        with contextlib.suppress(pynvml.NVMLError):
            yield gpu.labels, read(gpu.handle)


def _gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"dgxlens_gpu_{name}", description, labels=[*_LABELS, *labels])


def _nvml_up(up: bool) -> Metric:
    return GaugeMetricFamily("dgxlens_gpu_nvml_up", "Whether NVML answered for every GPU.", up)
