"""JAX kernels. No Ray."""
