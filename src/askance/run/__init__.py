"""Run files and output folders."""
