"""The detectors, one for each kind of finding. `detect.Kind` says what each holds."""
