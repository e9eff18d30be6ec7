bayesfactor <- function() NULL
