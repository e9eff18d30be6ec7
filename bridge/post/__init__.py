"""Postestimation."""
