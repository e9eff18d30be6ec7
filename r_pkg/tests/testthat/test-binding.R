quick <- function(...) suppressMessages(do.call(bayesmh, list(..., mcmcsize = 600, rseed = 1)))
d <- people[1:60, ]
d$arm <- rep(0:1, 30)

test_that("a full-length vector is refused wherever it comes from, on either route", {
  box <- list(inner = list(y = d$y))
  place <- list2env(list(y = d$y))
  misfit <- function(mu) sum((d$y - mu)^2)
  wide <- rbind(d$x, d$y)
  cube <- array(rep(d$y, each = 2), c(2, 60, 3))
  wrong <- list(
    function(mu) sum(dnorm(d$y, mu, log = TRUE)),
    function(mu) -length(mu) * log(sum((box$inner$y - mu)^2)),
    function(mu) -misfit(mu),
    function(mu) -sum((wide[2, seq_along(mu)] - mu)^2),
    function(mu) -sum((cube[1, seq_along(mu), 2] - mu)^2),
    function(mu) -sum((place$y - mu)^2),
    function(mu, data) -sum(get("d")$w * (data$y - mu)^2),
    function(mu) sum(vapply(seq_along(mu), function(i) -(d$y[i] - mu[i])^2, 1)),
    function(mu) -sum(diff(d$y - mu)^2) - sum(mu^2)
  )
  for (fun in wrong) {
    expect_error(quick(y ~ x, d, subset = d$arm == 1, evaluator = fun), "reads all 60 rows")
  }
  for (rows in list(1:30, -7, 60:1)) {
    expect_error(
      quick(y ~ 1, d, subset = rows, evaluator = wrong[[1]], callback = TRUE),
      "reads all 60 rows of d"
    )
  }
  by_argument <- function(mu, z) -sum((z$y - mu)^2)
  expect_error(
    quick(y ~ x, d, subset = d$arm == 1, evaluator = by_argument, z = list(y = d$y)),
    "all 60 rows of z"
  )
  expect_identical(place$y, d$y)
})

test_that("recycling is refused where the user dropped the rows, or the vector is out of reach", {
  plain <- function(mu) sum(dnorm(d$y, mu, log = TRUE))
  expect_error(quick(y ~ x, d[d$arm == 1, ], evaluator = plain), "recycles a predictor")
  expect_error(quick(y ~ x, d[-3, ], evaluator = plain, callback = TRUE), "than the 59 rows")
  text <- toString(d$y)
  unpacked <- function(mu) -sum((as.numeric(strsplit(text, ",")[[1]]) - mu)^2)
  expect_error(quick(y ~ x, d, subset = d$arm == 1, evaluator = unpacked), "recycles a predictor")
})

test_that("a predictor may be recycled over a matrix, or used in a series", {
  twice <- cbind(d$y, d$y + 2)
  exact <- coef(lm(y ~ x, d))
  expect_near(quick(y ~ x, d, evaluator = function(mu) -sum((twice - mu)^2)), exact + 1:0)
  level <- function(mu) -sum((d$y[-1] - d$y[-60] / 2 - mean(mu))^2)
  expect_near(quick(y ~ 1, d, evaluator = level), mean(d$y[-1] - d$y[-60] / 2))
})

test_that("each group of over gets its own rows", {
  own <- function(mu, data) -sum((data$y - mu)^2)
  fit <- quick(y ~ x, d, over = "arm", evaluator = own)
  expect_near(fit, c(vapply(split(d, d$arm), function(x) coef(lm(y ~ x, x)), c(0, 0))))
  expect_error(
    quick(y ~ x, d, over = "arm", evaluator = function(mu) -sum((d$y - mu)^2)),
    "reads all 60 rows"
  )
})

test_that("a function may pick its own rows", {
  picked <- which(d$arm == 1)
  right <- list(
    function(mu) -sum((subset(d, arm == 1)$y - mu)^2),
    function(mu) -sum((d$y[picked] - mu)^2),
    function(mu) -sum((d$y[picked] - mu)^2) / var(d$y),
    function(mu, data) -sum((data$y - mu)^2) / var(d$y)
  )
  exact <- coef(lm(y ~ x, d[picked, ]))
  for (fun in right) {
    expect_near(quick(y ~ x, d, subset = d$arm == 1, evaluator = fun), exact)
  }
  by_argument <- function(mu, z) -sum((z[picked] - mu)^2)
  expect_near(quick(y ~ x, d, subset = d$arm == 1, evaluator = by_argument, z = d$y), exact)
  lagged <- function(mu) -sum((d$y[-1] - d$y[-60] / 2 - mu)^2)
  exact <- coef(lm(d$y[-1] - d$y[-60] / 2 ~ d$x[-1]))
  expect_near(quick(y ~ x, d, subset = -1, evaluator = lagged), exact)
  again <- c(5:60, 5, 9)
  resampled <- function(mu) -sum((d$y[again] - mu)^2)
  expect_near(quick(y ~ x, d, subset = again, evaluator = resampled), coef(lm(y ~ x, d[again, ])))
})

test_that("a function with an argument for each parameter is called that way", {
  misfit <- function(y, beta, shift = 0, centre = 3) {
    sum((y - beta["a"] - beta["b"] * d$x)^2) / 2 + (shift - centre)^2
  }
  run <- function(...) {
    start <- list(shift = 1, beta = c(a = 0, b = 0))
    flat <- c("{beta shift}" = "flat")
    quick(llevaluator = misfit, init = start, prior = flat, data = d, negate = TRUE, ...)
  }
  fits <- list(run(lower = c(beta = -9)), run(callback = TRUE, cores = 2))
  for (fit in fits) {
    expect_named(coef(fit), c("shift", "beta.a", "beta.b"))
    expect_near(fit, c(3, coef(lm(y ~ x, d))))
    expect_match(toString(fit$notes), "keeps its default for centre")
    expect_no_match(fit$notes, "one core")
  }
  expect_equal(fits[[1]]$macros$route, "translated")
  expect_equal(nrow(as.matrix(suppressMessages(bayes_extend(fits[[1]], 100)))), 700)
})

test_that("defaults are starting values, and a misspelt name is refused", {
  bell <- function(mu = 1, b = c(0, 0)) -(mu - 5)^2 - sum((b - 1:2)^2)
  expect_near(quick(evaluator = bell), c(5, 1, 2))
  expect_near(quick(evaluator = bell, init = c(1, 1, 1)), c(5, 1, 2))
  expect_near(quick(evaluator = function(a, b) -(a - 1)^2 - (b - 2)^2, init = c(0, 0)), 1:2)
  expect_error(quick(evaluator = bell, init = list(mu = 0, bb = 1)), "has none named bb")
  half <- function(mu, ls = 0) sum(dnorm(d$y, mu, exp(ls), log = TRUE))
  expect_error(quick(evaluator = half, init = c(mu = 0, lsd = 0)), "has none named lsd")
  expect_error(quick(evaluator = function(theta, k = 2) -sum(theta^k)), "starting values in init")
  expect_near(quick(evaluator = function(b, b0 = 4) -sum((b - b0)^2), init = c(b0 = 0, b1 = 0)), 4)
})

test_that("a returned parm keeps the parameters within limits", {
  returning <- function(change) {
    function(parm) {
      parm <- change(parm)
      list(LP = -sum(parm^2) / 2, parm = parm)
    }
  }
  half_normal <- sqrt(2 / pi)
  for (callback in c(FALSE, TRUE)) {
    for (change in list(function(x) abs(x), function(x) pmax(x, 0))) {
      expect_near(quick(evaluator = returning(change), init = 1, callback = callback), half_normal)
    }
  }
  expect_near(quick(evaluator = returning(function(x) abs(x)), init = -1), half_normal)
  for (change in list(exp, function(x) x / sum(x), function(x) x[1])) {
    expect_error(quick(evaluator = returning(change), init = c(0.5, 0.5)), "changed parm")
  }
  with_formula <- function(mu, data) list(LP = -sum((data$y - mu)^2), parm = 1)
  expect_error(quick(y ~ x, d, evaluator = with_formula), "returns parm")
})
