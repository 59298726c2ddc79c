"""From a training spec to a surrogate's file, with one module for each kind of model."""
