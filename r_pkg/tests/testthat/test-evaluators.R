test_that("both styles and both routes give the built-in model's posterior", {
  vague <- "normal(0,100)"
  built_in <- bayesmh(visits ~ x, people, likelihood = "poisson", prior = c("{visits:}" = vague))
  by_vector <- function(b, d) dpois(d$visits, exp(b[1] + b[2] * d$x), log = TRUE)
  by_predictor <- function(xb, data) sum(dpois(data$visits, exp(xb), log = TRUE))
  for (callback in c(FALSE, TRUE)) {
    fits <- list(
      bayesmh(
        llevaluator = by_vector,
        init = c("b[1]" = 0, "b[2]" = 0),
        d = people,
        prior = c("{b[1] b[2]}" = vague),
        callback = callback,
        rseed = 1
      ),
      bayesmh(
        visits ~ x,
        people,
        llevaluator = by_predictor,
        prior = c("{visits:}" = vague),
        callback = callback,
        rseed = 2
      )
    )
    for (fit in fits) {
      expect_equal(fit$macros$route, if (callback) "callback" else "translated")
      expect_near(fit, coef(built_in), 0.07 * summary(fit)$sd)
      expect_equal(fit$scalars$lml, built_in$scalars$lml, tolerance = 1e-4)
    }
  }
})

test_that("several equations share their rows, and pass their parameters in order", {
  people$w[1:5] <- NA
  spread <- function(centre, log_sd, df, data) {
    stopifnot(nrow(data) == 295)
    dt((data$y - centre) / exp(log_sd), df, log = TRUE) - log_sd
  }
  fit <- bayesmh(
    list(y ~ x + g, hits ~ log(w)),
    people,
    llevaluator = spread,
    parameters = c(df = 9),
    rseed = 1,
    prior = c("{y:} {hits:}" = "normal(0,100)", df = "gamma(2, rate = .1)")
  )
  expect_equal(names(coef(fit))[c(1, 6, 7)], c("y:(Intercept)", "hits:log(w)", "df"))
  expect_lt(abs(coef(fit)[["hits:log(w)"]] + 0.5), 3 * summary(fit)["hits:log(w)", "sd"])
})

test_that("every form of result means the same", {
  forms <- list(
    function(p) -p^2 / 2,
    function(p) -crossprod(p) / 2,
    function(p) rep(-p^2 / 8, 4),
    function(p) list(LP = -p^2 / 2, yhat = rnorm(1)),
    function(p) {
      if (p > 9) {
        NA
      } else if (p < -9) {
        NaN
      } else {
        -p^2 / 2
      }
    }
  )
  for (form in forms) {
    for (callback in c(FALSE, TRUE)) {
      fit <- bayesmh(evaluator = form, init = 1, callback = callback, mcmcsize = 2000, rseed = 1)
      expect_equal(fit$scalars$lml, log(2 * pi) / 2, tolerance = 0.02)
    }
  }
})

test_that("limits hold, and the function never sees a value beyond them", {
  inside <- function(p) if (p < 0) stop("negative") else p
  fit <- bayesmh(evaluator = inside, negate = TRUE, init = c(b = 1), lower = c(b = 0), rseed = 1)
  expect_near(fit, 1)
})

test_that("a wrong result, or an error among likely values, shows itself and the parameters", {
  fails <- function(fun, pattern) {
    expect_error(bayesmh(evaluator = fun, init = c(a = 2)), pattern, class = "mcmcbridge_error")
  }
  fails(function(p) "high", "\\{a\\} = 2: it returned chr \"high\"")
  fails(function(p) NULL, "it returned NULL")
  fails(function(p) p > 1 || stop(), "it returned logi TRUE")
  fails(function(p) 1 / (p - 2) + 0 * runif(1), "it returned Inf")
  fails(function(p) absent(p), "absent")
  fails(function(p) if (p < -1) stop("too low") else -p^2 / 2, "too low")
  far <- function(p) if (abs(p) > 12) stop("far") else -p^2 / 2
  expect_message(bayesmh(evaluator = far, init = 0, rseed = 1), "far from the posterior")
})

test_that("na.rm does not turn a failed density into a high one", {
  y <- c(people$y, NA)
  loose <- function(p) sum(dnorm(y, p[1], p[2], log = TRUE), na.rm = TRUE)
  for (callback in c(FALSE, TRUE)) {
    fit <- bayesmh(evaluator = loose, init = c(0, 1), callback = callback, rseed = 1)
    expect_near(fit, c(mean(people$y), sd(people$y)), 0.2 * sd(people$y) / sqrt(300) * c(1, 2))
  }
})

test_that("a noisy likelihood is sampled exactly, repeats, and leaves R's generator alone", {
  # The noise has mean 1 on the natural scale, so the posterior is a standard normal.
  noisy <- function(p) -p^2 / 2 + rnorm(1, -0.045, 0.3)
  set.seed(5)
  before <- .Random.seed
  fits <- replicate(2, bayesmh(evaluator = noisy, init = 1, nchains = 2, rseed = 1), FALSE)
  expect_identical(.Random.seed, before)
  expect_identical(fits[[1]]$draws, fits[[2]]$draws)
  expect_near(fits[[1]], 0)
  expect_equal(summary(fits[[1]])$sd, 1, tolerance = 0.05)
})

test_that("other processes give the same draws, unless the function cannot travel", {
  own <- function(p, x) sum(dnorm(x, p, log = TRUE)) + 0 * besselI(p^2, 0, TRUE)
  run <- function(fun, ...) {
    bayesmh(evaluator = fun, init = 0, x = people$y, mcmcsize = 1000, rseed = 1, ...)
  }
  shared <- run(own, cores = 2)
  expect_no_match(shared$notes, "one core")
  expect_identical(shared$draws, run(own)$draws)
  here <- Sys.getpid()
  rooted <- function(p, x) own(p, x) + (Sys.getpid() != here)
  expect_message(run(rooted, cores = 2), "Only one core")
})
