trial <- people[1:120, c("x", "g", "w")]
set.seed(5)
arms <- c("usual care", "drug, \"new\"")
trial$the.arm <- factor(arms[1 + rbinom(120, 1, plogis(trial$x))], arms)
trial$y <- trial$x + (trial$g == "mid") + 2 * (trial$the.arm == arms[2]) + rnorm(120, sd = 0.7)
few <- list(nchains = 2, burnin = 50, thinning = 1, trees = 20, rseed = 1)
quick <- function(formula, data, treatment = "the.arm") {
  suppressWarnings(do.call(bayesbart, c(list(formula, data, treatment), few, mcmcsize = 150)))
}
fit <- quick(y ~ x + g + log(w), trial)

test_that("a formula gives the draws of Stata's text, and the effect that was simulated", {
  same <- quick("y x i.g log_w", transform(trial, log_w = log(w)), "the_arm")
  expect_identical(same$draws, fit$draws)
  expect_lt(abs(coef(fit)[["ATE:2.the_arm"]] - 2), 3 * summary(fit)$sd[1])
  expect_equal(bayestest_interval(fit, "{ATE:2.the_arm}", lower = 0)$table$mean, 1)
  expect_identical(nobs(fit), 120L)
  expect_identical(rownames(bart_inclusion(fit)), c("x", "g", "log_w", "_propensity"))
})

test_that("new rows are read as the fit's were", {
  new <- data.frame(x = trial$x, g = as.character(trial$g), w = trial$w)
  expect_equal(mean(predict(fit, new, treatment = arms[2])), coef(fit)[["POmean:2.the_arm"]])
  limits <- predict(fit, new[c(7, 3), ], "cri", effect = TRUE)
  expect_identical(dimnames(limits), list(c("7", "3"), c("lower", "upper")))
  expect_error(predict(fit, new[-3]), "newdata has no variable w")
  expect_error(predict(fit, transform(new, g = "odd"), effect = TRUE), "g is odd in observation 1")
})

test_that("partial dependence is a table and a graph", {
  table <- bart_dependence(fit, c("g", "log(w)"), npoints = 3)
  expect_identical(table$variable, rep(c("g", "log_w"), each = 6))
  expect_error(bart_dependence(fit, "w"), "only as log_w")
  expect_gt(table$mean[2] - table$mean[1], 0.4)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_equal(plot(fit, "dependence", "g")$table$mean, table$mean[1:6])
  expect_length(plot(fit, "trace", "{ATE:}")$pages, 1)
})

test_that("what the trees cannot take is refused, and too short a run warns", {
  expect_error(quick(y ~ x * g, trial), "no interactions")
  expect_error(quick(y ~ x + the.arm, trial), "is the treatment")
  expect_error(quick(y ~ poly(x, 2), trial), "several columns")
  expect_error(bayesbart(y ~ x, trial), "treatment must be one string")
  expect_warning(
    short <- bayesbart(y ~ I(x - mean(x)), trial, "the.arm", x > -1, mcmcsize = 5, burnin = 0),
    class = "mcmcbridge_convergence"
  )
  expect_identical(nobs(short), sum(trial$x > -1))
  expect_error(predict(short, trial[1:3, ]), "reads other rows")
})
