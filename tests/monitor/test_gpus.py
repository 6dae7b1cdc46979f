"""The real nvidia-ml-py, on the test host's stand-in NVML."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

SOURCE = Path(__file__).parents[2] / "tools/testhost/standins/nvml.c"
SCRAPE = """
from prometheus_client import generate_latest
from dgxlens.monitor.gpus import GpuCollector
print(generate_latest(GpuCollector()).decode())
"""


@pytest.fixture(scope="module")
def scrape(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvml")
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", SOURCE], check=True
    )

    def run(**switches):
        environment = {**os.environ, "LD_LIBRARY_PATH": str(folder), **switches}
        text = subprocess.check_output([sys.executable, "-c", SCRAPE], env=environment, text=True)
        return {
            (sample.name.removeprefix("dgxlens_gpu_"), sample.labels.get("gpu")): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }

    return run


def test_each_gpu_is_read_in_base_units(scrape):
    samples = scrape()
    assert samples["nvml_up", None] == 1
    assert (samples["utilization_ratio", "0"], samples["utilization_ratio", "1"]) == (0.4, 0.41)
    assert samples["memory_used_bytes", "1"] == 20 << 30
    assert (samples["power_watts", "0"], samples["clock_hertz", "0"]) == (120.5, 2.4e9)


def test_a_spark_gets_no_made_up_memory(scrape):
    samples = scrape(STANDIN_NO_MEMORY_INFO="1")
    assert [name for name, _ in samples if "memory" in name] == []
    assert samples["temperature_celsius", "0"] == 55


def test_a_missing_driver_is_said(scrape):
    assert scrape(STANDIN_NO_DRIVER="1") == {("nvml_up", None): 0}
