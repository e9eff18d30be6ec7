skip_if_not_installed("coda")
skip_if_not_installed("posterior")

set.seed(1)
labels <- c("mu[1]", "mu[2]", "fit.new", "(Intercept)")
noise <- function() matrix(rnorm(1200), 300, dimnames = list(NULL, labels))
chain <- function(k) coda::mcmc(noise(), 11, thin = 2)
mcmc <- coda::mcmc.list(lapply(1:2, chain))

test_that("coda's chains come back unchanged from every format", {
  for (to in c("dta", "draws_df", "coda", "stan-csv", "parquet", "csv")) {
    file <- write_chains(mcmc, tempfile(), to = to)
    expect_identical(coda::as.mcmc.list(suppressMessages(read_chains(file))), mcmc)
  }
})

test_that("a burn-in is discarded as coda's window() does it", {
  expect_message(kept <- read_chains(mcmc, discard = 20), "Discarded 20 draws")
  expect_equal(coda::as.mcmc.list(kept), window(mcmc, start = 51))
  expect_error(read_chains(mcmc, discard = 0.5), "whole number")
  expect_error(read_chains(mcmc, discard = 1e5), "not 100000")
  expect_identical(read_chains(kept, discard = 0), kept)
  expect_message(later <- read_chains(read_chains(mcmc), discard = 20), "Discarded 20 draws")
  expect_equal(later$draws, kept$draws)
  expect_equal(later$iterations, kept$iterations)
})

test_that("postestimation takes other programs' names", {
  x <- read_chains(mcmc)
  pooled <- as.matrix(mcmc)
  expect_equal(coef(x), colMeans(pooled))
  found <- summary(x, c("mu", "(Intercept)", "fit.new", gap = "{mu[1]} - {mu[2]}"))
  expect_equal(rownames(found), c(labels[c(1, 2, 4, 3)], "gap"))
  expect_equal(found["gap", "mean"], mean(pooled[, 1] - pooled[, 2]))
  expect_equal(as.data.frame(bayestest_interval(x, "mu[2]", lower = 0))$mean, mean(pooled[, 2] > 0))
  expect_equal(rownames(as.data.frame(bayesstats_grubin(x))), labels)
  expect_error(bayesstats_summary(mcmc), "read_chains")
})

test_that("a live stanfit keeps its warm-up and statistics, and a loss is a warning", {
  samples <- list(structure(
    list(1:6, -(1:6)),
    sampler_params = list(divergent__ = c(1, 1, 0, 1, 0, 0))
  ))
  sim <- list(
    samples = samples,
    warmup = 2,
    warmup2 = 2,
    thin = 1,
    fnames_oi = c("a", "log-posterior")
  )
  fit <- structure(list(stanfit = structure(list(), sim = sim)), class = "stanreg")
  file <- write_chains(fit, tempfile(), to = "draws_array")
  expect_equal(posterior::variables(readRDS(file)), c("a", "lp__"))
  expect_warning(x <- read_chains(file), "too few", class = "mcmcbridge_convergence")
  expect_equal(c(x$draws, x$warmup, x$iterations), c(3:6, 1:2, 3:6))
  expect_equal(c(x$statistics$divergent), c(0, 1, 0, 0))
  expect_warning(write_chains(x, tempfile()), "warm-up of 2 draws", class = "mcmcbridge_loss")
})

test_that("names are given, missing numbering is mentioned, and other objects are refused", {
  draws <- unname(noise()[, 1:2])
  expect_message(x <- read_chains(draws, names = c("a b", "y:x")), "no burn-in")
  expect_equal(coef(x), c("a b" = mean(draws[, 1]), "y:x" = mean(draws[, 2])))
  expect_error(read_chains(lm(mpg ~ wt, mtcars)), "no chains, only: lm")
  expect_error(write_chains(x, tempfile(), to = "excel"), "not a format")
})

test_that("chains that are apart warn, and the verdict stands above every table", {
  apart <- coda::mcmc.list(chain(1), chain(2) + 5)
  expect_warning(x <- read_chains(apart), "R-hat is up to 1.8", class = "mcmcbridge_convergence")
  expect_false(x$converged)
  verdict <- "Warning: These chains have not converged"
  expect_match(capture.output(x)[2], verdict)
  for (table in list(summary(x), summary(x, hpd = TRUE), bayesstats_ess(x), bayesstats_grubin(x))) {
    expect_match(capture.output(table)[1], verdict)
  }
  expect_true(read_chains(mcmc)$converged)
})

test_that("an element that is never defined has a missing row and raises no alarm", {
  ragged <- lapply(mcmc, function(draws) replace(draws, col(draws) == 2, NA))
  x <- expect_no_warning(read_chains(coda::mcmc.list(ragged)))
  reduction <- bayesstats_grubin(x)$table$Rc
  expect_equal(reduction, replace(bayesstats_grubin(read_chains(mcmc))$table$Rc, 2, NA))
})

test_that("the data in a workspace are not taken for chains", {
  file <- tempfile(fileext = ".RData")
  save(people, mtcars, file = file)
  expect_error(read_chains(file), "mtcars \\(data.frame\\)", class = "mcmcbridge_error")
  save(mtcars, mcmc, file = file)
  expect_message(x <- read_chains(file), "The draws are from .*#mcmc")
  expect_named(coef(x), labels)
})

test_that("a list with a matrix for each chain is read, as NIMBLE returns it", {
  out <- list(chain1 = noise(), chain2 = noise())
  save(mtcars, out, file = file <- tempfile(fileext = ".RData"))
  for (source in list(out, file)) {
    expect_equal(coef(suppressMessages(read_chains(source))), colMeans(do.call(rbind, out)))
  }
})

test_that("rstanarm's placeholder is no group, in the draws or the warm-up", {
  effects <- sprintf("b[(Intercept) g:%s]", c("1", "_NEW_g", "2"))
  samples <- list(lapply(1:3, function(k) rnorm(400, k)))
  sim <- list(samples = samples, warmup = 50, warmup2 = 50, thin = 1, fnames_oi = effects)
  fit <- structure(list(stanfit = structure(list(), sim = sim)), class = "stanreg")
  expect_message(x <- read_chains(fit), "placeholder")
  expect_equal(coef(x), setNames(sapply(samples[[1]], function(b) mean(b[-1:-50])), effects)[-2])
  expect_equal(x$warmup[, 1, 2], samples[[1]][[3]][1:50])
})

test_that("a fit whose save fails is returned, with a warning", {
  skip_on_os("windows")
  file.symlink(file.path(tempfile(), "fit.dta"), file <- tempfile(fileext = ".dta"))
  expect_warning(fit <- small_fit(saving = file), "Cannot write", class = "mcmcbridge_unsaved")
  expect_setequal(read_chains(write_chains(fit, tempfile()))$draws, fit$draws)
})

test_that("fits of rstanarm or brms are pooled only if their models and data agree", {
  stanfit <- function() {
    sim <- list(samples = list(list(rnorm(600))), warmup = 0, warmup2 = 0, thin = 1)
    structure(list(), sim = c(sim, fnames_oi = "x"))
  }
  arm <- function(y = gl(2, 2), link = "logit", scale = 2.5) {
    prior <- list(prior = list(dist = "normal", scale = scale, df = NA))
    parts <- list(stanfit = stanfit(), y = y, family = binomial(link), prior.info = prior)
    structure(parts, class = "stanreg")
  }
  brm <- function(data = iris) structure(list(fit = stanfit(), data = data), class = "brmsfit")
  pool <- function(...) {
    files <- tempfile(c("first", "second"), fileext = ".rds")
    Map(saveRDS, list(...), files)
    suppressMessages(read_chains(files, trust = TRUE))
  }
  expect_equal(dim(pool(arm(), arm())$draws), c(600, 2, 1))
  expect_equal(dim(pool(brm(), brm())$draws), c(600, 2, 1))
  expect_error(pool(arm(), arm(y = gl(2, 1, 4))), "different data")
  expect_error(pool(brm(), brm(iris[-1, ])), "different data")
  expect_error(pool(arm(), arm(link = "probit")), "likelihoods or priors differ")
  expect_error(pool(arm(), arm(scale = 1)), "likelihoods or priors differ")
})
