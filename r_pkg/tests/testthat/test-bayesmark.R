ducks <- data.frame(
  fate = c("1010", "1011", "1100", "0010", "1010", "1100"),
  n = c(20, 4, 6, 5, 9, 8),
  age = factor(c("adult", "adult", "adult", "adult", "young", "young")),
  body.mass = c(0.5, -1, 0, 1, 0.2, -0.4)
)
fitted_to_ducks <- function(...) {
  bayesmark("knownfate", data = ducks, history = "fate", frequencies = "n", rseed = 1, ...)
}

test_that("known fates have their exact posterior, and postestimation follows", {
  fit <- fitted_to_ducks()
  density <- function(b) dnorm(b, 0, 1.75) * dbinom(67, 85, plogis(b))
  exact <- integrate(function(b) plogis(b) * density(b), -5, 8)$value /
    integrate(density, -5, 8)$value
  expect_lt(abs(coef(fit)[["s"]] - exact), 4 * summary(fit)["s", "mcse"])
  expect_equal(summary(fit)["s", "p20"], unname(quantile(as.matrix(fit)[, "s"], 0.2)))
  expect_equal(summary(fit, c(both = "{s}^2"))$mean, mean(as.matrix(fit)[, "s"]^2))
  expect_equal(bayesstats_loo(fit)$scalars$N, 52)
  expect_error(predict(fit), "not supported after bayesmark")
})

test_that("a formula is the model that Stata's syntax names", {
  short <- function(s, ...) fitted_to_ducks(s = s, mcmcsize = 1000, ...)$draws
  expect_identical(short(~ age * time + body.mass), short("age#time body_mass"))
  wet <- list(wet = c(FALSE, TRUE))
  expect_equal(unname(short(~ factor(wet), timevar = wet)), unname(short(~time)))
  expect_error(short(~ log(body.mass)), "not log")
})

test_that("a file is read with its groups, and takes hyperdistributions", {
  path <- tempfile("two words", fileext = ".inp")
  writeLines(c("1111 9 7;", "1100 8 9;", "1010 3 2;", "0110 9 8;", "0101 3 4;", "0011 9 9;"), path)
  fit <- bayesmark("cjs", path, groups = c("m", "f"), p = ~group, mcmcsize = 1000, rseed = 1)
  expect_identical(names(coef(fit))[4:6], c("phi", "p[m]", "p[f]"))
  expect_equal(nobs(fit), 80)
  plan <- bayesmark("cjs", path, groups = 2, phi = ~time, hyper = "phi, ar1", dryrun = TRUE)
  expect_match(plan$text, "ar1({rho_phi})", fixed = TRUE)
})

test_that("histories may be integers, but not doubles, which may have lost dots", {
  draws <- function(ch) {
    bayesmark("cjs", data = data.frame(ch), history = "ch", mcmcsize = 2000, rseed = 1)$draws
  }
  expect_message(padded <- draws(c(110L, 101L, 11L)), "leading zeros")
  expect_identical(padded, draws(c("110", "101", "011")))
  expect_error(draws(c(1101, 110.)), "as text")
})
