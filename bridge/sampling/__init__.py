"""Samplers, and the driver that chooses among them."""
