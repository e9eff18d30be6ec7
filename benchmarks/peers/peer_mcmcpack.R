# Variants: default; tuned (the `tune` argument set to the random-walk optimum 2.38/sqrt(p)).
source("common.R")
suppressMessages(library(MCMCpack))
tuned <- variant == "tuned"

start <- clock()
chains <- lapply(1:4, function(seed) {
  switch(
    workload,
    linear = MCMCregress(
      fixed,
      d,
      len(1000),
      len(10000),
      seed = seed,
      B0 = 0.01,
      c0 = 0.02,
      d0 = 0.02
    ),
    hurdle = MCMCmetrop1R(
      hurdle_logpost(),
      c(1, 0, 0, 0, 0),
      len(500),
      len(20000),
      seed = seed,
      tune = if (tuned) 2.38 / sqrt(size) else 1
    ),
    MCMClogit(
      fixed,
      d,
      len(1000),
      len(10000),
      seed = seed,
      B0 = 0.01,
      tune = if (tuned) 2.38 / sqrt(size) else 1.1
    )
  )
})
seconds <- clock() - start
report(chains, seconds)
