"""Ensembles of decision trees, trained here or imported. Their nodes run `noisyvote_hw.programs.trees`."""
