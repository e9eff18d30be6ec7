test_that("a fit that is extended equals one longer run, and keeps R's names", {
  run <- function(...) bayes(am ~ log(wt), mtcars, binomial(), rseed = 1, ...)
  longer <- bayes_extend(run(mcmcsize = 1500), 1500)
  expect_identical(longer$draws, run(mcmcsize = 3000)$draws)
  expect_length(predict(longer), 32)
  expect_identical(bayes_extend(longer, until = list(ess = 3000))$macros$stopped, "targets")
  expect_error(bayes_extend(longer), "number of draws")
})

test_that("an evaluator's run carries on from its checkpoint, and is extended", {
  file <- tempfile("a run, ")
  run <- function(...) {
    bayesmh(evaluator = function(p) -sum(p^2), init = c(a.1 = 1), callback = TRUE, ...)
  }
  first <- run(mcmcsize = 600, checkpoint = file)
  expect_message(again <- run(mcmcsize = 900, checkpoint = file), "carried on")
  expect_identical(bayes_extend(first, 300)$draws, again$draws)
})

test_that("over gives each group its own coefficients", {
  fit <- bayes(mpg ~ wt, mtcars, over = "am", rseed = 1, normalprior = 1000)
  exact <- coef(lm(mpg ~ wt, mtcars, subset = am == 1))
  expect_equal(unname(coef(fit)[c("am1:(Intercept)", "am1:wt")]), unname(exact), tolerance = 0.01)
  expect_identical(names(coef(bayes_extend(fit, 10))), names(coef(fit)))
})
