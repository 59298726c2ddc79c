"""Fast stand-ins for simulators, with errors measured on held-out simulations."""
