"""The files of detectors of people."""
