"""The groups of `speed.py`. Only `probes`, in processes of their own, import JAX or askance.

So this process holds no GPU memory, and adds little to the peak that its children inherit.
"""
