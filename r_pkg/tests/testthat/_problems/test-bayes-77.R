# Extracted from test-bayes.R:77

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "mcmcbridge", path = "..")
attach(test_env, warn.conflicts = FALSE)

# prequel ----------------------------------------------------------------------
quick <- function(formula, data = people, ...) {
  # nolint: object_usage_linter.
  suppressMessages(bayes(formula, data, ..., rseed = 1, mcmcsize = 2000))
}
expect_centred <- function(fit, maximum) {
  table <- summary(fit)[seq_along(maximum), ]
  testthat::expect_true(fit$converged)
  testthat::expect_lt(max(abs(table$mean - maximum) / table$sd), 0.33)
}

# test -------------------------------------------------------------------------
own <- function(xb, data) dpois(data$visits, exp(xb), log = TRUE)
fit <- bayesmh(
  visits ~ x,
  people,
  llevaluator = own,
  prior = c("{visits:}" = "flat"),
  mcmcsize = 1000
)
simulate <- function(xb, data) rpois(length(xb), exp(xb))
ours <- bayesstats_ppvalues(fit, "variance", simulate = simulate, rseed = 1)
expect_equal(ours$table, bayesstats_ppvalues(fit, "variance", simulate = simulate, rseed = 1)$table)
theirs <- bayesstats_ppvalues(quick(visits ~ x, family = poisson), "variance")$table
expect_lt(abs(ours$table$mean - theirs$mean), 0.2 * theirs$sd)
margin <- bayesmargins(fit, list(x = 1), expected = function(xb, data) exp(xb))
