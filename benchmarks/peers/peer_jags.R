# JAGS with the glm module: per chain 500 adaptation, 500 burn-in and 2000 draws.
source("common.R")
suppressMessages(library(rjags))
load.module("glm", quiet = TRUE)
linear <- workload == "linear"
code <- sprintf(
  "model { for (i in 1:length(y)) { eta[i] <- inprod(X[i, ], b); %s }
   for (j in 1:p) { b[j] ~ dnorm(0, 0.01) }\n %s }",
  if (linear) "y[i] ~ dnorm(eta[i], tau)" else "y[i] ~ dbern(mu[i]); logit(mu[i]) <- eta[i]",
  if (linear) "tau ~ dgamma(0.01, 0.01); sigma2 <- 1 / tau" else ""
)
design <- model.matrix(fixed, d)
data <- list(y = d$y, X = design, p = ncol(design))
inits <- lapply(1:4, function(i) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = i))
m <- jags.model(textConnection(code), data, inits, n.chains = 4, n.adapt = 0, quiet = TRUE)

start <- clock()
invisible(adapt(m, len(500), end.adaptation = TRUE, progress.bar = "none"))
update(m, len(500), progress.bar = "none")
chains <- coda.samples(m, c("b", if (linear) "sigma2"), len(2000), progress.bar = "none")
seconds <- clock() - start
report(chains, seconds)
