"""Graphs compiled to vectorised machine code with llvmlite."""
