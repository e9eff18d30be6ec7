# nolint start: object_usage_linter. helper.R defines people.
quick <- function(formula, data = people, ...) {
  # nolint end
  suppressMessages(bayes(formula, data, ..., rseed = 1, mcmcsize = 2000))
}

# With 300 rows and vague priors, a posterior mean is within a third of an sd of the maximum.
expect_centred <- function(fit, maximum) {
  table <- summary(fit)[seq_along(maximum), ]
  testthat::expect_true(fit$converged)
  testthat::expect_lt(max(abs(table$mean - maximum) / table$sd), 0.33)
}

test_that("R's families are those of glm()", {
  people$wait <- rgamma(300, 3, 3 / exp(0.3 * people$x))
  cases <- list(
    list(y ~ x * g, gaussian()),
    list(sick ~ x + g, binomial()),
    list(cbind(hits, tries - hits) ~ x, binomial("probit")),
    list(sick ~ x, binomial("cloglog")),
    list(visits ~ x + offset(log(w)), "poisson"),
    list(wait ~ x, Gamma("log"))
  )
  for (case in cases) {
    theirs <- coef(glm(case[[1]], case[[2]], people))
    ours <- quick(case[[1]], people, family = case[[2]])
    expect_equal(names(coef(ours))[seq_along(theirs)], names(theirs))
    expect_centred(ours, theirs)
  }
  expect_centred(bayes(y ~ x, people, weights = w, rseed = 1), coef(lm(y ~ x, people, weights = w)))
})

test_that("Stata's commands serve as families", {
  skip_if_not_installed("survival")
  ordered <- MASS::polr(g ~ x + y, people)
  expect_centred(quick(g ~ x + y, family = "ologit"), c(coef(ordered), ordered$zeta))
  people$time <- rweibull(300, 2, exp(0.4 * people$x))
  people$died <- people$tries > 3
  lasted <- survival::Surv(time, died) ~ x
  expect_centred(
    quick(lasted, people, family = "streg", distribution = "weibull", time = TRUE),
    coef(survival::survreg(lasted, people))
  )
  people$seen <- pmax(people$y, 1)
  tobit <- survival::survreg(
    survival::Surv(seen, seen > 1, type = "left") ~ x,
    people,
    dist = "gaussian"
  )
  expect_centred(quick(seen ~ x, people, family = "tobit", ll = 1), coef(tobit))
  people$low <- ifelse(people$seen > 1, people$seen, NA)
  expect_centred(quick(cbind(low, seen) ~ x, people, family = "intreg"), coef(tobit))
  expect_centred(quick(cbind(y, w) ~ x, family = "mvreg"), c(coef(lm(cbind(y, w) ~ x, people))))
  choice <- quick(g ~ x, family = "mlogit", baseoutcome = "low")
  expect_centred(choice, c(t(coef(nnet::multinom(g ~ x, people, trace = FALSE)))))
})

test_that("a further equation is a formula, and new data reach it", {
  people$visits[people$w > 2.3 & people$tries > 4] <- 0
  fit <- quick(visits ~ x, people, family = "zip", inflate = ~ log(w))
  expect_equal(
    coef(fit),
    coef(quick("zip visits x, inflate(lw)", transform(people, lw = log(w))))[c(2, 1, 4, 3)],
    ignore_attr = TRUE
  )
  b <- as.matrix(fit)
  exact <- mean(exp(b[, 1] + b[, 2]) * plogis(-b[, 3] - b[, 4] * log(2)))
  expect_equal(
    predict(fit, data.frame(x = 1, w = 2), rseed = 1),
    exact,
    tolerance = 0.08,
    ignore_attr = TRUE
  )
  expect_equal(bayesmargins(fit, list(x = 1, w = 2))$table$mean, exact)
})

test_that("the weak prior answers under separation, and ratios are only shown", {
  fit <- quick(I(x > 0) ~ x, family = binomial, weakprior = TRUE, or = TRUE)
  expect_gt(confint(fit)["x", 1], 10)
  expect_equal(log(fit$table["x", "median"]), median(as.matrix(fit)[, "x"]), tolerance = 1e-3)
  expect_error(quick(y ~ x, family = "regres_"), "regress")
  expect_error(quick(y ~ x, vce = "robust"), "vce")
})

test_that("an R function simulates", {
  own <- function(xb, data) dpois(data$visits, exp(xb), log = TRUE)
  fit <- bayesmh(
    visits ~ x,
    people,
    llevaluator = own,
    prior = c("{visits:}" = "flat"),
    mcmcsize = 1000
  )
  simulate <- function(xb, data) rpois(length(xb), exp(xb))
  ours <- bayesstats_ppvalues(fit, "variance", simulate = simulate, rseed = 1)
  expect_equal(
    ours$table,
    bayesstats_ppvalues(fit, "variance", simulate = simulate, rseed = 1)$table
  )
  theirs <- bayesstats_ppvalues(quick(visits ~ x, family = poisson), "variance")$table
  expect_lt(abs(ours$table$mean - theirs$mean), 0.2 * theirs$sd)
  margin <- bayesmargins(fit, list(x = 1), expected = function(xb) exp(xb))
  expect_equal(margin$table$mean, mean(exp(rowSums(as.matrix(fit)))))
  y <- people$visits
  alone <- bayesmh(
    evaluator = function(theta) sum(dpois(y, exp(theta), log = TRUE)),
    init = c(m = 0),
    mcmcsize = 1000
  )
  checked <- bayesstats_ppvalues(
    alone,
    "mean",
    simulate = function(theta) rpois(300, exp(theta)),
    observed = y
  )
  expect_equal(checked$table$p, 0.5, tolerance = 0.2)
})

test_that("random effects are those of lme4", {
  skip_if_not_installed("lme4")
  people$school <- rep(sprintf("s%02d", 1:20), 15)
  people$class <- rep(1:3, each = 100)
  slopes <- rnorm(20)[factor(people$school)]
  people$y <- people$y + rnorm(20)[factor(people$school)] + slopes * people$x
  for (formula in c(y ~ x + (x | school), y ~ x + (x || school), y ~ x + (1 | school / class))) {
    theirs <- suppressMessages(lme4::lmer(formula, people))
    ours <- quick(formula, people)
    expect_centred(ours, lme4::fixef(theirs))
    expect_equal(ours$scalars$k_re, nrow(lme4::getME(theirs, "Zt")))
    expect_gt(cor(predict(ours, rseed = 1), fitted(theirs)), 0.995)
  }
  new <- data.frame(x = 0, school = c("s01", "elsewhere"), class = 1)
  spread <- suppressMessages(predict(ours, new, summary = "std"))
  expect_gt(spread[2], spread[1])
  expect_true("U0[school]:s07" %in% rownames(summary(ours, showreffects = TRUE)))
  herds <- cbind(incidence, size - incidence) ~ period + (1 | herd)
  theirs <- lme4::fixef(lme4::glmer(herds, lme4::cbpp, binomial))
  expect_centred(quick(herds, lme4::cbpp, family = binomial), theirs)
  prior <- c("{incidence:}" = "normal(0,100)", "{U0:sigma2}" = "igamma(.01,.01)")
  expect_centred(bayesmh(herds, lme4::cbpp, likelihood = "binomial", prior = prior), theirs)
  expect_error(quick(y ~ x + survival::cluster(school), people), "cluster.school. is not supported")
})

test_that("fixef and ranef agree with lme4's", {
  skip_if_not_installed("lme4")
  fit <- bayes(weight ~ Time + (1 | Chick), ChickWeight, rseed = 1, mcmcsize = 2000)
  theirs <- lme4::lmer(weight ~ Time + (1 | Chick), ChickWeight)
  expect_equal(fixef(fit), fixef(theirs), tolerance = 0.02)
  expect_identical(lme4::fixef(fit), fixef(fit))
  effects <- ranef(fit)$U0
  expect_identical(lme4::ranef(fit)$U0, effects)
  chicks <- sub(".*:", "", rownames(effects))
  expect_equal(effects$mean, ranef(theirs)$Chick[chicks, 1], tolerance = 0.03)
})

test_that("a factor with a hierarchical prior is random, though the table shows it", {
  prior <- c("{mpg:i.cyl}" = "normal(0,{t})", "{mpg:wt _cons}" = "flat", "{t}" = "igamma(2,9)")
  fit <- bayesmh("mpg wt ibn.cyl", mtcars, likelihood = "normal(6)", prior = prior, rseed = 1)
  expect_named(fixef(fit), c("mpg:wt", "mpg:_cons"))
  expect_identical(nrow(ranef(fit)$cyl), 3L)
})
