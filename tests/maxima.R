# Maximum likelihood by R's own functions, with the estimates in the engine's order and parameters.
library(survival)
d <- read.csv("data.csv")
found <- list()
keep <- function(case, estimates, fit) {
  found[[case]] <<- paste(c(case, sprintf("%.17g", c(as.numeric(fit), estimates))), collapse = ",")
}
last <- function(b) c(b[-1], b[1])
tight <- glm.control(1e-14, 200)
general <- function(case, formula, family, ...) {
  fit <- glm(formula, family, d, control = tight, ...)
  keep(case, last(coef(fit)), logLik(fit))
}
general("logit", sick ~ x + z, binomial)
general("logistic", sick ~ x + z, binomial)
general("probit", ill ~ x + z, binomial("probit"))
general("cloglog", hit ~ x + z, binomial("cloglog"))
general("binreg", cbind(hits, tries - hits) ~ x, binomial)
general("binreg rr", cbind(rare, tries - rare) ~ x, binomial("log"), start = c(-2, 0))
general("binreg hr", cbind(tries - cured, cured) ~ x, binomial("log"), start = c(-1, 0))
general(
  "binreg rd",
  cbind(even, tries - even) ~ x,
  binomial(make.link("identity")),
  start = c(0.5, 0)
)
general("glm cauchit", cbind(hits, tries - hits) ~ x, binomial("cauchit"))
general("glm root", visits ~ x, poisson("sqrt"))
general("glm nbinomial", spread ~ x, MASS::negative.binomial(2))
general("poisson", visits ~ x + offset(log(days)), poisson)
fit <- glm(1 - sick ~ x, binomial("cloglog"), d, control = tight)
keep("glm loglog", -last(coef(fit)), logLik(fit))

# These report the likelihood at a dispersion of the deviance over n.
dispersed <- function(case, formula, family, ...) {
  fit <- glm(formula, family, d, control = tight, ...)
  keep(case, c(last(coef(fit)), deviance(fit) / nrow(d)), logLik(fit))
}
dispersed("regress", y ~ x + factor(f), gaussian)
dispersed("glm gaussian log", curve ~ x, gaussian("log"), start = c(0.5, 0.4))
dispersed("glm igaussian", wald ~ x, inverse.gaussian("log"))
for (link in c("log", "inverse")) {
  fit <- glm(if (link == "log") cost ~ x else rate ~ x, Gamma(link), d, control = tight)
  shape <- MASS::gamma.shape(fit)$alpha
  height <- sum(dgamma(fit$y, shape, shape / fitted(fit), log = TRUE))
  keep(paste0("glm gamma", if (link == "log") " log"), c(last(coef(fit)), 1 / shape), height)
}

fit <- MASS::glm.nb(spread ~ x, d)
keep("nbreg", c(last(coef(fit)), -log(fit$theta)), logLik(fit))
fit <- MASS::polr(factor(grade) ~ x + z, d)
keep("ologit", c(coef(fit), fit$zeta), logLik(fit))
fit <- MASS::polr(factor(rank) ~ x + z, d, method = "probit")
keep("oprobit", c(coef(fit), fit$zeta), logLik(fit))
fit <- nnet::multinom(mode ~ x, d, trace = FALSE)
keep("mlogit", apply(coef(fit), 1, last), logLik(fit))
fit <- clogit(chosen ~ x + z + strata(group), d)
keep("clogit", coef(fit), logLik(fit))
fit <- clogit(case ~ x + z + strata(group), d, method = "exact")
keep("clogit several", coef(fit), logLik(fit))

fit <- survreg(Surv(low, high, type = "interval2") ~ x, d, dist = "gaussian")
keep("intreg", c(last(coef(fit)), log(fit$scale)), logLik(fit))
ends <- with(
  d,
  Surv(ifelse(capped > 0, capped, NA), ifelse(capped < 2.5, capped, NA), type = "interval2")
)
fit <- survreg(ends ~ x, d, dist = "gaussian")
keep("tobit", c(last(coef(fit)), fit$scale^2), logLik(fit))
lifetime <- function(name) {
  survreg(Surv(d[[paste0("t_", name)]], d[[paste0("d_", name)]]) ~ x, d, dist = name)
}
fit <- lifetime("exponential")
keep("streg exponential", -last(coef(fit)), logLik(fit))
fit <- lifetime("weibull")
keep("streg weibull", c(-last(coef(fit)) / fit$scale, -log(fit$scale)), logLik(fit))
keep("streg weibull time", c(last(coef(fit)), -log(fit$scale)), logLik(fit))
for (name in c("lognormal", "loglogistic")) {
  fit <- lifetime(name)
  keep(paste("streg", name), c(last(coef(fit)), log(fit$scale)), logLik(fit))
}
writeLines(unlist(found), "maxima.csv")
