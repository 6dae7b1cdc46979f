"""What watches the host. `gpus` turns the readings of NVML into metrics."""
