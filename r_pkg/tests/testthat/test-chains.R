skip_if_not_installed("coda")
skip_if_not_installed("posterior")

set.seed(1)
labels <- c("mu[1]", "mu[2]", "fit.new", "(Intercept)")
chain <- function(k) coda::mcmc(matrix(rnorm(200), 50, dimnames = list(NULL, labels)), 11, thin = 2)
mcmc <- coda::mcmc.list(lapply(1:2, chain))

test_that("coda's chains come back unchanged from every format", {
  for (to in c("dta", "draws_df", "coda", "stan-csv", "parquet", "csv")) {
    file <- write_chains(mcmc, tempfile(), to = to)
    expect_identical(coda::as.mcmc.list(read_chains(file)), mcmc)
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
  x <- read_chains(file)
  expect_equal(c(x$draws, x$warmup, x$iterations), c(3:6, 1:2, 3:6))
  expect_equal(c(x$statistics$divergent), c(0, 1, 0, 0))
  expect_warning(write_chains(x, tempfile()), "warm-up of 2 draws", class = "mcmcbridge_loss")
})

test_that("names are given, missing numbering is mentioned, and other objects are refused", {
  expect_message(x <- read_chains(matrix(1:4, 2), names = c("a b", "y:x")), "no burn-in")
  expect_equal(coef(x), c("a b" = 1.5, "y:x" = 3.5))
  expect_error(read_chains(lm(mpg ~ wt, mtcars)), "no chains, only: lm")
  expect_error(write_chains(x, tempfile(), to = "excel"), "not a format")
})
