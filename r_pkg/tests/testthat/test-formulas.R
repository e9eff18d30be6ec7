test_that("a normal model has lm()'s coefficients, and its weights are precisions", {
  people$x[c(4, 9)] <- NA
  people$w[5] <- 0
  model <- y ~ g * x + I(x^2) + log(tries) + offset(tries / 10)
  sums <- list(g = "contr.sum")
  exact <- lm(model, people, subset = tries > 2, weights = w, contrasts = sums)
  fit <- bayesmh(
    model,
    people,
    subset = tries > 2,
    weights = w,
    contrasts = sums,
    likelihood = "normal({var})",
    prior = c("{y:}" = "flat", var = "jeffreys"),
    rseed = 1
  )
  expect_named(coef(fit), c(names(coef(exact)), "var"))
  inflation <- df.residual(exact) / (df.residual(exact) - 2)
  expect_near(fit, c(coef(exact), sigma(exact)^2 * inflation))
  expect_equal(diag(vcov(fit))[1:8], diag(vcov(exact)) * inflation, tolerance = 0.05)
  expect_equal(nobs(fit), nobs(exact))
  expect_equal(fit$macros$method, "conjugate")
})

test_that("responses, weights and offsets are those of glm()", {
  agrees <- function(model, family, likelihood, own = NULL) {
    people$own <- if (is.null(own)) 1 else own
    exact <- suppressWarnings(glm(model, family, people, weights = own))
    fit <- bayesmh(
      model,
      people,
      weights = own,
      likelihood = likelihood,
      prior = c("{(Intercept) x}" = "flat"),
      rseed = 1
    )
    expect_near(fit, coef(exact), 0.2 * sqrt(diag(vcov(exact))))
    expect_equal(vcov(fit), vcov(exact), tolerance = 0.1)
  }
  agrees(sick ~ x, binomial("probit"), "probit")
  agrees(I(hits > 2) ~ x, binomial, "binomial", people$w)
  agrees(cbind(hits, tries - hits) ~ x, binomial, "binomial")
  agrees(hits / tries ~ x, binomial, "binomial", people$tries)
  agrees(visits ~ x + offset(log(w)), poisson, "poisson", people$tries / 3)
})

test_that("priors take either spelling, and options may name variables", {
  draws <- function(...) {
    bayesmh(hits ~ x + g, people, likelihood = "binomial(tries)", prior = c(...), rseed = 1)$draws
  }
  first <- draws("(Intercept)" = "flat", "{x}" = "normal(0,1)", g = "normal(0,4)")
  expect_identical(
    draws("{hits:_cons}" = "flat", "hits:x" = "normal(0,1)", "{hits:gmid ghigh}" = "normal(0,4)"),
    first
  )
  expect_error(draws(x = "flat", g = "flat"), "No prior for", class = "mcmcbridge_error")
})

test_that("what cannot be done is refused by name", {
  expect_error(small_fit(mcmsize = 9), "mcmsize .* Did you mean mcmcsize")
  expect_error(bayesmh(y ~ x, people, subset = x > 9), "No observations")
  expect_error(bayesmh(y ~ x:(1 | g), people), "part of an interaction")
  expect_error(bayesmh(g ~ x, people, likelihood = "poisson"), "must be one numeric")
  expect_error(bayesmh(y ~ absent, people, likelihood = "logit"), "absent")
  expect_error(bayesmh("y x", people, weights = w), "weights needs a formula")
})
