# Shared by the R peers. Usage of each: Rscript PEER.R WORKLOAD DATA_DIR VARIANT LENGTH
# LENGTH multiplies the peer's default warm-up and draws.
argv <- commandArgs(trailingOnly = TRUE)
workload <- argv[1]
variant <- argv[3]
len <- function(n) round(n * as.numeric(argv[4]))
d <- read.csv(file.path(argv[2], paste0(workload, ".csv")))
xs <- setdiff(names(d), "y")
fixed <- reformulate(xs, "y")
size <- switch(workload, hurdle = 5, linear = , negbin = length(xs) + 2, length(xs) + 1)
set.seed(1)

clock <- function() proc.time()[["elapsed"]]

# chains: four draws-by-parameter matrices, the constant first and any variance last.
report <- function(chains, seconds) {
  draws <- simplify2array(lapply(chains, function(m) matrix(m, ncol = size)))
  each <- function(f) apply(draws, 2, f)
  figures <- list(
    min_ess = min(each(posterior::ess_bulk)),
    max_rhat = max(each(posterior::rhat)),
    means = each(mean),
    sample_seconds = seconds
  )
  cat(jsonlite::toJSON(figures, auto_unbox = TRUE, digits = I(8)), "\n")
}

# Cragg's model; b = (outcome constant, age, selection constant, commute, lnsig); flat priors.
hurdle_logpost <- function() {
  positive <- d$hours > 0
  y <- d$hours[positive]
  age <- d$age[positive]
  commute <- d$commute
  sign <- 2 * positive - 1
  function(b) {
    mu <- b[1] + b[2] * age
    sigma <- exp(b[5])
    sum(pnorm(sign * (b[3] + b[4] * commute), log.p = TRUE)) +
      sum(dnorm(y, mu, sigma, log = TRUE) - pnorm(mu / sigma, log.p = TRUE))
  }
}
