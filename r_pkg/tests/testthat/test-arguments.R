flat <- c("{y:}" = "flat")
refused <- function(code, pattern) {
  testthat::expect_error(code, pattern, class = "mcmcbridge_error")
}

test_that("only variables that the model reads cost it rows", {
  people$sd <- people$normal <- ifelse(people$x > 0, NA, 1)
  prior <- c("{y:}" = "normal(0, sd = 100)")
  expect_equal(nobs(bayesmh(y ~ x, people, likelihood = "normal(1)", prior = prior)), 300)
  fit <- suppressMessages(bayesmh(y ~ x, people, likelihood = "normal(sd)", prior = prior))
  expect_equal(nobs(fit), sum(people$x <= 0))
})

test_that("a name that both functions have is never taken by the wrong one", {
  own <- function(p, lower = 0, weights = 1, f = 0) -weights * (p - lower - f)^2
  refused(bayesmh(evaluator = own, init = 5, lower = 3), "arguments = list\\(lower")
  refused(bayesmh(evaluator = own, init = 5, f = 3), "arguments = list\\(f")
  expect_near(bayesmh(evaluator = own, init = 5, arguments = list(lower = 3), rseed = 1), 3)
  expect_near(bayesmh(evaluator = own, init = 5, 4, rseed = 1), 4)
  fit <- bayesmh(evaluator = own, init = 5, weights = 50, rseed = 1)
  expect_equal(summary(fit)$sd, 0.1, tolerance = 0.03)
  refused(bayesmh(evaluator = function(p, ...) -p^2, init = 1, chains = 4), "chains")
})

test_that("parameters and columns go to the arguments of their names", {
  own <- function(xb, high, low, y) -sum((y - xb)^2) - (high - 5)^2 - (low + 5)^2
  for (callback in c(FALSE, TRUE)) {
    fit <- bayesmh(
      y ~ 1,
      people,
      evaluator = own,
      parameters = c("low", "high"),
      callback = callback,
      rseed = 1
    )
    expect_near(fit, c(mean(people$y), -5, 5))
  }
})

test_that("the evaluator's data has every column of the rows used", {
  own <- function(xb, data) -sum(data$w * (data$y - xb)^2) / 2
  rows <- c(1, 1:100, 7)
  exact <- coef(lm(y ~ x, people[rows, ], weights = w))
  for (data in list(people, c(as.list(people), n = 300))) {
    expect_near(bayesmh(y ~ x, data, subset = rows, evaluator = own, rseed = 1), exact)
  }
})

test_that("what R would silently recycle or drop is refused", {
  people$x[2] <- NA
  run <- function(own, ...) bayesmh(y ~ x, people, evaluator = own, ...)
  refused(run(function(xb, z) dnorm(z, xb, log = TRUE), z = people$y), "would be recycled")
  refused(run(function(xb) sum(dnorm(people$y, xb, log = TRUE))), "299 values would be recycled")
  refused(run(function(xb, data) -sum((xb - data$Y)^2)), "is NULL")
})

test_that("a result that is not one log density is refused on both routes", {
  wrong <- list(
    "not a total" = function(p) c(loglik = -p^2, fitted = 20 * p),
    "not a total" = function(p) matrix(-p^2, 3, 3),
    "infinitely high" = function(p) if (p < 0.5) Inf else -p^2
  )
  for (i in seq_along(wrong)) {
    for (callback in c(FALSE, TRUE)) {
      refused(bayesmh(evaluator = wrong[[i]], init = 1, callback = callback), names(wrong)[i])
    }
  }
  refused(bayesmh(evaluator = sum, init = list(1:2, 3:4)), "one vector")
})

test_that("a parameter in braces is not the regressor of that name", {
  run <- function(...) bayesmh(y ~ x + w, people, rseed = 1, ...)
  usual <- run(likelihood = "normal({v})", prior = c(flat, v = "jeffreys"))
  shared <- run(likelihood = "normal({w})", prior = c(flat, "{w}" = "jeffreys"))
  dotted <- run(likelihood = "normal({s.sq})", prior = c(flat, s.sq = "jeffreys"))
  expect_equal(unname(coef(shared)), unname(coef(usual)))
  expect_equal(coef(dotted)[["s.sq"]], coef(usual)[["v"]])
  refused(run(likelihood = "normal({w})", prior = c(flat, w = "jeffreys")), "two parameters")
})

test_that("formulas may hold a logical or, a dot that update() expands, and a label", {
  run <- function(model) bayesmh(model, people, likelihood = "normal(1)", prior = flat, rseed = 1)
  expect_near(run(y ~ I(x > 0 | w > 2)), coef(lm(y ~ I(x > 0 | w > 2), people)))
  fit <- bayesmh(y ~ ., people[c("y", "x", "w")], likelihood = "normal(1)", prior = flat, rseed = 1)
  expect_near(update(fit, . ~ . - w), coef(lm(y ~ x, people)))
  own <- function(centre, spread, y) dnorm(y, centre, exp(spread), log = TRUE)
  fit <- bayesmh(list(y ~ x + g, s = ~ log(w)), people, evaluator = own, rseed = 1)
  expect_lt(abs(coef(fit)[["s:log(w)"]] + 0.5), 3 * summary(fit)["s:log(w)", "sd"])
  refused(bayesmh(list(y ~ x, y ~ w), people, evaluator = own), "Name them")
  refused(bayesmh(y ~ x, people, family = gaussian()), "Name the likelihood")
})

test_that("noise is not taken for an improper posterior", {
  noisy <- function(p) -sum((p - 1:3)^2) / 2 + rnorm(1, -0.5, 1)
  for (seed in 1:3) {
    fit <- bayesmh(evaluator = noisy, init = c(0, 0, 0), rseed = seed)
    expect_near(fit, 1:3)
  }
})
