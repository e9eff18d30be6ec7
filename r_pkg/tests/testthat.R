library(testthat)
library(mcmcbridge)

test_check("mcmcbridge")
