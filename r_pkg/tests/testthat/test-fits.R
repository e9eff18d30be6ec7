fit <- small_fit(nchains = 2, thinning = 2, mcmcsize = 1000, rseed = 1)

test_that("set.seed() repeats a run, which then takes one step of R's generator", {
  runs <- lapply(c(1, 1, 2), function(seed) {
    set.seed(seed)
    list(small_fit()$draws, runif(1))
  })
  expect_identical(runs[[1]], runs[[2]])
  expect_false(identical(runs[[1]][[1]], runs[[3]][[1]]))
})

test_that("the methods agree with the draws", {
  draws <- as.matrix(fit)
  expect_equal(dim(draws), c(2000, 2))
  expect_equal(coef(fit), colMeans(draws))
  expect_equal(vcov(fit), cov(draws))
  expect_equal(c(confint(fit, "x", level = 0.9)), unname(quantile(draws[, "x"], c(0.05, 0.95))))
  expect_equal(colnames(confint(fit)), c("2.5 %", "97.5 %"))
  expect_named(as.data.frame(fit), c("(Intercept)", "x"))
  expect_named(
    summary(fit),
    c(
      "mean",
      "sd",
      "mcse",
      "median",
      "lower",
      "upper",
      "ess",
      "ess_bulk",
      "ess_tail",
      "rhat"
    )
  )
  expect_output(print(fit), "\\(Intercept\\) \\|")
})

test_that("update() changes the formula or an option", {
  first <- bayesmh(y ~ x, data = people, likelihood = "normal(1)", prior = c("{y:}" = "flat"))
  expect_equal(dim(update(first, . ~ . + w, mcmcsize = 500)$draws), c(500, 1, 3))
})

test_that("coda and posterior get the chains, and agree with our figures", {
  chains <- coda::as.mcmc.list(fit)
  expect_equal(c(coda::nchain(chains), coda::thin(chains), start(chains)), c(2, 2, 2501))
  shortest <- coda::HPDinterval(coda::mcmc(as.matrix(fit)))
  expect_equal(c(confint(fit, hpd = TRUE)), c(shortest))
  theirs <- posterior::summarise_draws(posterior::as_draws_df(fit))
  expect_equal(as.numeric(theirs$rhat), summary(fit)$rhat)
  expect_equal(as.numeric(theirs$ess_bulk), summary(fit)$ess_bulk, tolerance = 1e-6)
})

test_that("a fit survives saveRDS(), a new worker and a file of Stata's", {
  saveRDS(fit, kept <- tempfile())
  mcmcbridge:::stop_worker()
  again <- readRDS(kept)
  expect_match(bridge("bayesmh, hpd", fit = again)$text, "HPD")
  file <- write_chains(again, tempfile())
  expect_identical(unname(read_chains(file)$draws[, , 2:1]), unname(fit$draws))
  expect_error(write_chains(fit, file), "already exists")
})

test_that("warnings and notes are conditions", {
  expect_warning(short <- small_fit(mcmcsize = 20), class = "mcmcbridge_convergence")
  expect_false(short$converged)
  expect_message(small_fit(block = "{x}"), "not needed")
})

test_that("commands share the engine's data, and do-files give their fits", {
  bridge_use(data.frame(t = 9:1, lake.level = c(5, 3, 6, 2, 8, 4, 1, 7, 9)))
  tsset("t")
  lagged <- suppressMessages(
    bayesmh("lake_level L.lake_level", likelihood = "normal(1)", prior = "{lake_level:}, flat")
  )
  expect_equal(nobs(lagged), 8)
  bridge_estimates("store", "lagged")
  small_fit()
  expect_identical(bridge_estimates("restore", "lagged")$draws, lagged$draws)
  job <- tempfile(fileext = ".do")
  writeLines(c("set obs `1'", "gen y = 1", "bayesmh y, likel(normal(1)) prior({y:}, flat)"), job)
  expect_output(fits <- bridge_do(job, 4), "Median")
  expect_near(fits[[1]], 1)
})

test_that("no export masks a function of a common package", {
  common <- c("base", "stats", "utils", "graphics", "methods", "coda", "posterior", "testthat")
  taken <- unlist(lapply(common, getNamespaceExports))
  expect_length(intersect(getNamespaceExports("mcmcbridge"), taken), 0)
})

test_that("generics whose defaults would give nothing are refused", {
  fit <- small_fit(rseed = 1)
  for (generic in c("deviance", "df.residual", "fitted", "residuals", "sigma", "weights")) {
    expect_error(match.fun(generic)(fit), paste0(generic, "() is not supported"), fixed = TRUE)
  }
  expect_error(predict(fit, type = "link"), "always of the outcome")
})
