# One R function in every sampler, each as a whole call of 4 chains of 10,000. Prints CSV.
library(mcmcbridge)
source("r_models.R")

samplers <- list(
  translated = function(name, ...) {
    bayesmh(evaluator = get(name), init = starts[[name]], nchains = 4, rseed = 1, ...)$draws
  },
  callback = function(name) samplers$translated(name, callback = TRUE),
  rpy2 = function(name) {
    parameters <- paste0("{b", seq_along(starts[[name]]), "=", starts[[name]], "}", collapse = " ")
    own <- sprintf("%s, source(r_models.R) parameters(%s) callback", name, parameters)
    bridge(sprintf("bayesmh, evaluator(%s) nchains(4) rseed(1)", own))$draws
  },
  MCMCmetrop1R = function(name) {
    tune <- 2.38 / sqrt(length(starts[[name]]))
    by_chain(function(seed) {
      MCMCpack::MCMCmetrop1R(get(name), starts[[name]], 500, 10000, seed = seed, tune = tune)
    })
  },
  metrop = function(name) {
    fun <- get(name)
    mode <- optim(
      starts[[name]],
      fun,
      method = "BFGS",
      control = list(fnscale = -1),
      hessian = TRUE
    )
    scale <- t(chol(solve(-mode$hessian))) * 2.38 / sqrt(length(mode$par))
    by_chain(function(seed) {
      set.seed(seed)
      mcmc::metrop(mcmc::metrop(fun, mode$par, 500, scale = scale), nbatch = 10000)$batch
    })
  }
)

by_chain <- function(run) {
  aperm(simplify2array(lapply(1:4, function(i) unclass(run(i)))), c(1, 3, 2))
}

timed <- function(code) {
  invisible(capture.output(seconds <- system.time(value <- suppressMessages(code))[["elapsed"]]))
  list(value = value, seconds = seconds)
}

small_fit <- function(model) {
  bayesmh(model, mtcars, likelihood = "logit", prior = c("{am:}" = "normal(0,100)"))
}
invisible(lapply(c("MCMCpack", "mcmc"), loadNamespace))
cat("first fit,,,", timed(small_fit(am ~ wt))$seconds, "\n", sep = "")
cat("second fit,,,", timed(small_fit(am ~ mpg + hp))$seconds, "\n", sep = "")
for (name in names(starts)) {
  for (sampler in names(samplers)) {
    run <- timed(samplers[[sampler]](name))
    cat(name, sampler, min(apply(run$value, 3, posterior::ess_bulk)), run$seconds, sep = ",")
    cat("\n")
  }
}
