# rstanarm with QR = TRUE. Its priors are on the rotated slopes and the centred constant, and flat
# on sigma, so its means may differ a little from the others'.
source("common.R")
suppressMessages(library(rstanarm))
linear <- workload == "linear"
m <- stan_glm(
  fixed,
  data = d,
  family = switch(workload, linear = gaussian(), negbin = neg_binomial_2(), binomial()),
  QR = TRUE,
  iter = len(2000),
  prior = normal(0, 10),
  prior_intercept = normal(0, 10),
  prior_aux = if (workload == "negbin") exponential(1),
  mean_PPD = linear,
  chains = 4,
  cores = 1,
  seed = 1,
  refresh = 0
)
draws <- as.array(m)
chains <- lapply(1:4, function(i) {
  last <- draws[, i, dim(draws)[3]]
  cbind(draws[, i, c("(Intercept)", xs)], switch(workload, linear = last^2, negbin = last))
})
report(chains, sum(rstan::get_elapsed_time(m$stanfit))) # Stan's own warm-up and sampling timer
