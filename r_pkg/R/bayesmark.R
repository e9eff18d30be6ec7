bayesmark <- function() NULL
