route_of <- function(fun, init, seed = 1) {
  fit <- suppressMessages(bayesmh(evaluator = fun, init = init, mcmcsize = 600, rseed = seed))
  fit$macros$route
}

test_that("a rate of zero does not cut off the posterior", {
  one <- function(rate) dbinom(0, 3, pexp(1, pmax(rate, 0))) * dnorm(rate, 0.6, 0.25)
  fit <- bayesmh(evaluator = function(rate) log(one(rate)), init = 0.5, rseed = 1)
  exact <- integrate(one, -2, 0)$value / integrate(one, -2, 3)$value
  expect_equal(fit$macros$route, "translated")
  expect_lt(abs(mean(as.matrix(fit) < 0) - exact), 0.01)
})

test_that("R's own rounding far from the posterior does not cost the translation", {
  x <- cbind(1, people$x, rep(1:0, c(2, 298)))
  y <- replace(as.numeric(people$hits > 2), 1:2, 0)
  logit <- function(b) sum(dbinom(y, 1, plogis(x %*% b), log = TRUE), dnorm(b, 0, 10, log = TRUE))
  for (seed in 1:6) {
    expect_equal(route_of(logit, c(0, 0, 0), seed), "translated")
  }
})

test_that("ifelse may have an empty branch, and repeat ends", {
  breaks <- 5
  empty <- function(p) -ifelse(length(p) == 1, p, p - breaks[0])^2 - ifelse(TRUE, 0, NULL)
  expect_equal(route_of(empty, 0), "translated")
  counted <- function(p) {
    turns <- 0
    repeat {
      turns <- turns + 1
      if (turns > 2) break
    }
    -turns * p^2
  }
  expect_equal(route_of(counted, 0), "translated")
  halved <- function(p) {
    x <- p
    repeat {
      x <- x / 2
      if (abs(x) < 1) {
        return(-p^2)
      }
    }
  }
  expect_equal(route_of(halved, 0), "callback")
})
