# Did Hamilton use the word "may" more often than Madison? The counts, in blocks of about 200
# words, are from Mosteller and Wallace (1963), "Inference in an authorship problem", JASA 58.
library(mcmcbridge)
set.seed(1788)

blocks <- data.frame(
  uses = c(rep(0:6, c(128, 67, 32, 14, 4, 1, 1)), rep(0:6, c(156, 63, 29, 8, 4, 1, 1))),
  h = rep(1:0, c(247, 262)) - 247 / 509
)
prior <- c("(Intercept)" = "normal(0, sd = 10)", h = "normal(0, sd = 2.5)")
poisson <- bayesmh(uses ~ h, blocks, likelihood = "poisson", prior = prior)

# The variance is mu + mu^2 / phi. A size cannot be negative, so its prior is half a Cauchy.
negbin <- update(poisson, likelihood = "nbinomial({phi})", prior = c(prior, phi = "cauchy(0, 5)"))
print(bayestest_interval(negbin, "h", lower = 0))
print(bayesstats_summary(negbin, c(ratio = "exp({h})"), hpd = TRUE))

for (fit in list(poisson, negbin)) {
  print(bayesstats_ppvalues(fit, c("variance", "max", "zeros")))
}
print(bayesstats_loo(poisson, negbin))
print(bayesstats_waic(poisson, negbin))
