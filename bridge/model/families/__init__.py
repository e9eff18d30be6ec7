"""The built-in likelihoods. Importing a module registers its families."""

from bridge.model.families import basic, categorical, censored, counts, glm, multivariate, survival

__all__ = ["basic", "categorical", "censored", "counts", "glm", "multivariate", "survival"]
