years <- transform(people, year = 2020 + round(2 * x), t = round(2 * x))

test_that("the weak prior does not depend on an input's origin", {
  last <- function(formula) {
    fit <- bayes(formula, years, binomial(), weakprior = TRUE, rseed = 1, mcmcsize = 2000)
    c(summary(fit)$mean[length(coef(fit))], summary(fit)$sd[length(coef(fit))], fit$scalars$lml)
  }
  pairs <- list(
    c(sick ~ t + I(t^2), sick ~ year + I(year^2)),
    c(sick ~ g * t, sick ~ g * year),
    c(sick ~ g / t, sick ~ g / year)
  )
  for (pair in pairs) {
    centred <- last(pair[[1]])
    errors <- abs(last(pair[[2]]) - centred) / c(centred[2], centred[2], 1)
    expect_lt(max(errors), 0.2)
  }
})

test_that("quantile regression has sandwich intervals unless asked otherwise", {
  fits <- lapply(c(FALSE, TRUE), function(x) {
    bayes(y ~ x, people, "qreg", quantile = 0.9, sigma = 0.2, nosandwich = x, rseed = 1)
  })
  working <- vcov(fits[[2]])
  score <- (0.09 + 4 / 300) / 0.2^2 * crossprod(cbind(1, people$x))
  expect_equal(vcov(fits[[1]]), working %*% score %*% working, tolerance = 1e-3)
  expect_equal(stats::cov(as.matrix(fits[[1]])), vcov(fits[[1]]), ignore_attr = TRUE)
})
