"""Functions that `Bench.probe` runs in a fresh process. They `report` figures as they go."""
