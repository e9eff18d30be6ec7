# The dipper models in JAGS. Usage: Rscript dipper.R MODEL FORM
# FORM is marray, a multinomial for each release, or states, with a latent state for each bird.
argv <- commandArgs(trailingOnly = TRUE)
records <- read.table(
  text = sub(";", "", readLines("../../fixtures/dipper.inp")[-(1:2)]),
  colClasses = c("character", "integer", "integer")
)
y <- do.call(rbind, lapply(strsplit(records[[1]], ""), as.integer))
y <- y[rep(seq_len(nrow(y)), records[[2]] + records[[3]]), ]
first <- max.col(y, "first")
y <- y[first < 7, ]
first <- first[first < 7]
level <- switch(argv[1], constant = rep(1, 6), flood = c(1, 2, 2, 1, 1, 1), 1:6)
priors <- if (argv[1] == "funnel") {
  "for (j in 1:max(level)) { b[j] ~ dnorm(mu, tau) }
   mu ~ dnorm(0, 1e-4); tau ~ dgamma(0.001, 0.001); sigma <- 1 / sqrt(tau)"
} else {
  "for (j in 1:max(level)) { b[j] ~ dnorm(0, 1 / 1.75^2) }"
}
if (argv[2] == "marray") {
  m <- matrix(0, 6, 7)
  for (i in seq_len(nrow(y))) {
    seen <- which(y[i, ] == 1)
    cells <- cbind(seen, c(seen[-1] - 1, 7))[seen < 7, , drop = FALSE]
    m[cells] <- m[cells] + 1
  }
  data <- list(m = m, released = rowSums(m))
  likelihood <- "for (t in 1:6) {
    for (j in 1:(t - 1)) { q[t, j] <- 0 }
    q[t, t] <- phi[t] * p
    for (j in (t + 1):6) { q[t, j] <- q[t, j - 1] * (1 - p) * phi[j] }
    q[t, 7] <- 1 - sum(q[t, 1:6]); m[t, ] ~ dmulti(q[t, ], released[t]) }"
} else {
  alive <- ifelse(col(y) >= first & col(y) <= max.col(y, "last"), 1, NA)
  data <- list(y = y, z = alive, first = first)
  likelihood <- "for (i in 1:length(first)) { for (t in (first[i] + 1):7) {
    z[i, t] ~ dbern(z[i, t - 1] * phi[t - 1]); y[i, t] ~ dbern(z[i, t] * p) } }"
}
code <- paste(
  "model {", priors, "\n a ~ dnorm(0, 1 / 1.75^2); p <- ilogit(a)",
  "\n for (t in 1:6) { phi[t] <- ilogit(b[level[t]]) }\n", likelihood, "}"
)
inits <- lapply(1:4, function(i) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = i))
data$level <- level
model <- rjags::jags.model(textConnection(code), data, inits, 4, n.adapt = 0, quiet = TRUE)
draws <- if (argv[2] == "marray") 10000 else 2000

start <- proc.time()[["elapsed"]]
invisible(rjags::adapt(model, 500, end.adaptation = TRUE, progress.bar = "none"))
update(model, 500, progress.bar = "none")
watched <- c("b", "a", if (argv[1] == "funnel") c("mu", "sigma"))
chains <- rjags::jags.samples(model, watched, draws, progress.bar = "none")
seconds <- proc.time()[["elapsed"]] - start
each <- function(f) unlist(lapply(chains[watched], function(x) apply(unclass(x), 1, f)))
figures <- list(
  min_ess = min(each(posterior::ess_bulk)),
  max_rhat = max(each(posterior::rhat)),
  means = unname(each(mean)),
  sample_seconds = seconds
)
cat(jsonlite::toJSON(figures, auto_unbox = TRUE, digits = I(8)), "\n")
