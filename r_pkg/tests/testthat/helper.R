set.seed(3)
people <- data.frame(
  x = rnorm(300),
  g = factor(sample(c("low", "mid", "high"), 300, TRUE), c("low", "mid", "high")),
  w = runif(300, 0.5, 3),
  tries = rpois(300, 5) + 1
)
people$y <- 1 + people$x + (people$g == "mid") + rnorm(300) / sqrt(people$w)
people$hits <- rbinom(300, people$tries, plogis(people$x))
people$sick <- factor(ifelse(people$hits > 2, "yes", "no"))
people$visits <- rpois(300, people$w * exp(0.4 * people$x))

small_fit <- function(...) {
  bayesmh(sick ~ x, people, likelihood = "logit", prior = c("{sick:}" = "normal(0,100)"), ...)
}

expect_near <- function(fit, centre, within = 4 * summary(fit)$mcse) {
  testthat::expect_lt(max(abs(coef(fit) - centre) / within), 1)
}
