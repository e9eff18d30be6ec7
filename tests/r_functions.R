# Log densities in the styles that R users write. Each case gives a function, a start and arguments.
set.seed(1)
n <- 120
dose <- rnorm(n)
design <- cbind(1, dose)
hit <- rbinom(n, 1, pnorm(0.3 + 0.6 * dose))
y <- 1 + 0.5 * dose + rnorm(n)
wait <- rgamma(n, 2, 3)
group <- factor(sample(letters[1:4], n, TRUE))
counts <- rpois(n, exp(0.4 + 0.3 * dose))
life <- rweibull(n, 1.5, exp(0.2 + 0.4 * dose))
trial <- data.frame(dose, y, counts, group, t = pmin(life, 2), seen = as.numeric(life < 2))
herd <- c(12, 15, 24, NA, 41, 49, 66, 70, NA, 88, 91, 97)
sets <- lapply(1:12, function(i) rnorm(3 + i %% 3, 2 + rnorm(1), 0.7))
hrs <- c(0.5, 1, 2, 3, 4, 6, 8, 12)
level <- 50 * 1.2 * (exp(-0.2 * hrs) - exp(-1.2 * hrs)) * exp(rnorm(8, 0, 0.1))

f1 <- function(p) {
  if (p[2] <= 0) return(-Inf)
  sum(dgamma(wait, shape = exp(p[1]), rate = p[2], log = T)) + dexp(p[2], log = T)
}
make2 <- function(M, hit) function(b) {
  e <- drop(M %*% b)
  sum(pnorm(e[hit == 1], log.p = TRUE), pnorm(-e[hit == 0], log.p = TRUE)) - sum(b^2) / 50
}
f3 <- function(par, M, z) {
  k = length(par); r = z - M %*% par[-k]
  nrow(M) * par[k] + crossprod(r) / (2 * exp(2 * par[k]))
}
f4 <- function(th, d) {
  s <- exp(th["a"] + th["b"] * d$dose)
  ifelse(d$seen == 1, dweibull(d$t, th[["k"]], s, log = TRUE), -(d$t / s)^th[["k"]])
}
grow <- function(r, cap, n) {
  N <- numeric(n); N[1] <- 12
  for (i in 2:n) N[i] <- N[i - 1] * exp(r * (1 - N[i - 1] / cap))
  N
}
f5 <- function(x) {
  v <- sum(dpois(herd, grow(x[1], x[2], length(herd)), log = TRUE), na.rm = TRUE)
  if (!is.finite(v)) -Inf else v
}
f6 <- function(p, sets) sum(sapply(sets, function(g)
  mvtnorm::dmvnorm(g, rep(p[1], length(g)), diag(exp(p[2]), length(g)) + exp(p[3]), log = TRUE)))
f7 <- function(parm, Data) {
  w <- parm[grep("^w", Data$parm.names)]
  m <- exp(Data$M %*% w); ll <- sum(dpois(Data$n, m, log = TRUE))
  list(LP = ll + sum(dnorm(w, 0, 5, TRUE)), Dev = -2 * ll, Monitor = ll, yhat = rpois(length(m), m), parm = parm)
}
flow <- function(t, u, k) with(as.list(c(u, k)), list(c(-ka * gut, ka * gut - ke * blood)))
f8 <- function(p) {
  o <- deSolve::ode(c(gut = 50, blood = 0), c(0, hrs), flow, c(ka = exp(p[1]), ke = exp(p[2])))
  sum(dlnorm(level, log(o[-1, "blood"]), exp(p[3]), log = TRUE))
}

case <- function(fun, init, ..., translated = TRUE) list(fun = fun, init = init, more = list(...), translated = translated)
users <- list(
  f1 = case(f1, c(0, 1)),
  f2 = case(make2(design, hit), c(0, 0)),
  f3 = case(f3, c(0, 0, 0), M = design, z = y, negate = TRUE),
  f4 = case(f4, c(a = 0, b = 0, k = 1), d = trial),
  f5 = case(f5, c(0.4, 100), lower = c(0, 20), upper = c(1.5, 400)),
  f6 = case(f6, c(2, 0, 0), sets = sets, lower = -6, translated = FALSE),
  f7 = case(f7, c(0, 0), Data = list(M = design, n = counts, parm.names = c("w1", "w2")), translated = FALSE),
  f8 = case(f8, c(0, -1.5, -2), lower = c(-0.8, -4, -5), upper = c(3, -0.9, 1), translated = FALSE)
)

inverse_logit <- function(x, scale = 1) 1 / (1 + exp(-x / scale))
masked <- local({
  exp <- function(x) 2^x
  `+` <- function(a, b) a - b
  function(p) -(exp(p[1]) + 3)^2 - p[2]^2
})
styles <- list(
  accumulate = function(p) {
    total <- 0
    for (i in seq_along(y)) {
      mu <- p[1] + p[2] * dose[i]
      if (hit[i] == 1) total <- total + dnorm(y[i], mu, log = TRUE) else total <- total - (y[i] - mu)^2
    }
    total + mu / 100
  },
  fill = function(p) {
    ll <- rep(NA, n)
    for (i in 1:n) {
      eta <- sum(design[i, ] * p)
      if (hit[i]) ll[i] <- log(inverse_logit(eta)) else ll[i] <- log(1 - inverse_logit(eta))
    }
    sum(ll)
  },
  grown = function(p) {
    out <- c()
    for (i in 1:n) out[i] <- dpois(trial$counts[i], exp(design[i, ] %*% p), log = TRUE)
    out
  },
  applied = function(p) sum(sapply(1:n, function(i) dt(y[i] - p[1] - p[2] * trial[i, "dose"], 4, log = TRUE))),
  by_factor = function(p) {
    effect <- c(0, p, -sum(p))
    total <- sum(dnorm(y, effect[group], log = TRUE))
    for (i in 1:n) total <- total - effect[group[i]]^2 / n
    total
  },
  with_frame = function(p) with(trial, sum(dnbinom(counts, mu = exp(p[1] + dose), size = exp(p[2]), log = TRUE))),
  with_names = function(p) with(as.list(setNames(p, c("m", "s"))), sum(dlogis(y, m, exp(s), log = TRUE))),
  on_data = function(p) {
    X <- model.matrix(~ scale(dose), trial[complete.cases(trial), ])
    r <- y - X %*% p
    -0.5 * t(r) %*% r - t(p) %*% solve(diag(4, 2)) %*% p
  },
  guarded = function(p) {
    if (any(abs(p) > 9) || is.na(p[1])) return(NA)
    mu <- p[1] + p[2] * dose
    mu[mu < -0.2] <- -0.2
    mu[hit == 0] <- mu[hit == 0] + 1
    log(prod(dcauchy(y[1:20], mu[1:20]))) + mean(pmin(mu, 1)) - max(abs(p))
  },
  mixture = function(p, w = plogis(p[2])) sum(log(w * dnorm(y, p[1]) + (1 - w) * stats::dnorm(y, sd = 2))),
  dots = function(p) (function(f, ...) sum(f(...)))(dbinom, hit, size = 1, prob = pnorm(p[1] + p[2] * dose), log = TRUE),
  recurrence = function(p) {
    level <- 0; total <- 0; i <- 0
    while (i < 15) { i <- i + 1; level <- p[1] * level / 2 + p[2]; total <- total - (y[i] - level)^2 }
    total
  },
  lists = function(p) {
    parts <- list(a = p[1]); parts$b <- rev(cumsum(p))
    m <- matrix(c(p, 1, 2), 2, byrow = TRUE); m[2, 1] <- parts$a
    -sum(rowSums(m)^2) - sum(diff(parts[["b"]])^2) - sum(rep(p, each = 2) %% 7) / 50
  },
  masked = masked,
  guarded = function(p, link = "log") {
    stopifnot(is.numeric(p), length(p) == 2, !is.null(p))
    centre <- switch(link, identity = p[1], exp = , log = exp(p[seq_len(NROW(p) - 1)]))
    cells <- cbind(ts(y) - centre, poly(dose, 2)[, 1] - p[2])
    sum(table(group) * p[2] / 99) - sum(colSums(cells^2)) / switch(2, 1, 2)
  },
  densities = function(p) {
    a <- exp(p[1]); b <- exp(p[2]); q <- plogis(p[1])
    sum(dlnorm(wait, p[1], b, TRUE), dexp(wait, a, TRUE), dgamma(wait, a, scale = b, log = TRUE), dchisq(wait, a, log = TRUE),
        dbeta(wait / 9, a, b, log = TRUE), dunif(wait, -a, 9 + b, TRUE), dgeom(counts, q, TRUE), dnbinom(counts, b, q, log = TRUE),
        dbinom(counts, 12, q, TRUE), dbinom(hit, 1, q / 2, TRUE), dpois(counts, a + b, TRUE), lchoose(9 + a, 2), gamma(a), lbeta(a, b))
  },
  tails = function(p) {
    a <- exp(p[1]); b <- exp(p[2])
    both <- function(f, ...) sum(f(..., log.p = TRUE), f(..., lower.tail = FALSE), f(..., lower = FALSE, log = TRUE))
    both(pnorm, y, p[1], b) + both(plogis, y, p[1], b) + both(plnorm, wait, p[1], b) + both(pexp, wait, a) +
      both(pweibull, wait, a, b) + both(pgamma, wait, 2, b) + both(pt, y - p[1], 3) + both(ppois, counts, a) +
      both(pchisq, wait * a, 3) + both(pcauchy, y, p[1], b) +
      both(pbeta, plogis(y * b), 2, 3) + qnorm(plogis(p[1])) + qlogis(pnorm(p[2]))
  }
)
calls <- 0
tick <- function() calls <<- calls + 1
untranslatable <- list(
  "draws random numbers" = function(p) -sum(p^2) + 0 * runif(1),
  "<<-" = function(p) { calls <<- calls + 1; -sum(p^2) },
  "cat" = function(p) { cat(""); -sum(p^2) },
  "changes from call to call" = function(p) -sum(p^2) + tick() / 1e15,
  "besselI" = function(p) -sum(p^2) + besselI(p[1]^2, 0, TRUE),
  "stop" = function(p) if (p[1] > 50) stop("too far") else -sum(p^2)
)
