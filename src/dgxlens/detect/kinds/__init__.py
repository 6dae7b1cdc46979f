"""The detectors, one for each kind of finding. `detect.Detector` says what each holds."""
