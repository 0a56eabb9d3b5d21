"""What gates share: evidence, samples of runs, probes, the calibration and statistics."""
