bayesbart <- function() NULL
