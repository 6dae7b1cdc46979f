"""The detectors, one for each kind of finding. `detect.Kind` says what each holds.

A module's docstring and its causes are that finding's section in the manual.
"""
