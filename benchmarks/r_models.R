# The log posteriors that r_evaluators.R gives to every sampler. BENCHMARK_DATA names their folder.
read_data <- function(name) read.csv(file.path(Sys.getenv("BENCHMARK_DATA"), paste0(name, ".csv")))

hours <- read_data("hurdle")
positive <- hours$hours > 0
amount <- hours$hours[positive]
age <- hours$age[positive]
side <- 2 * positive - 1
hurdle <- function(b) {
  mu <- b[1] + b[2] * age
  sigma <- exp(b[5])
  sum(pnorm(side * (b[3] + b[4] * hours$commute), log.p = TRUE)) +
    sum(dnorm(amount, mu, sigma, log = TRUE) - pnorm(mu / sigma, log.p = TRUE))
}

binary <- read_data("logit_small")
design <- model.matrix(y ~ ., binary)
logit <- function(b) {
  eta <- design %*% b
  sum(binary$y * eta - log1p(exp(eta))) + sum(dnorm(b, 0, 10, log = TRUE))
}

waits <- qgamma(ppoints(200), 2, 3)
small_gamma <- function(p) {
  if (p[2] <= 0) {
    return(-Inf)
  }
  sum(dgamma(waits, shape = exp(p[1]), rate = p[2], log = TRUE)) + dexp(p[2], log = TRUE)
}

starts <- list(hurdle = c(1, 0, 0, 0, 0), logit = numeric(ncol(design)), small_gamma = c(0, 1))
