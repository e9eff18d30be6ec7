# mcmc::metrop on the hurdle model, its proposal scaled from the Hessian at the mode (timed).
source("common.R")
library(mcmc)
logpost <- hurdle_logpost()

start <- clock()
mode <- optim(
  c(1, 0, 0, 0, 0),
  logpost,
  method = "BFGS",
  control = list(fnscale = -1),
  hessian = TRUE
)
scale <- t(chol(solve(-mode$hessian))) * 2.38 / sqrt(5)
chains <- lapply(1:4, function(i) {
  metrop(metrop(logpost, mode$par, len(1000), scale = scale), nbatch = len(10000))$batch
})
seconds <- clock() - start
report(chains, seconds)
