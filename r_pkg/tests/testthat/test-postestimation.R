# nolint start: object_usage_linter. helper.R defines people.
linear <- function(model, data = people, ...) {
  # nolint end
  prior <- c("{y:}" = "normal(0,100)", v = "igamma(1,1)")
  bayesmh(model, data, likelihood = "normal({v})", prior = prior, rseed = 1, ...)
}
same <- function(ours, theirs) {
  testthat::expect_equal(unname(unlist(ours)), as.numeric(unlist(theirs)), tolerance = 1e-7)
}

test_that("summaries and diagnostics are those of posterior and coda", {
  fit <- suppressWarnings(linear(y ~ x + g, nchains = 3, mcmcsize = 1501, method = "rwmh"))
  theirs <- posterior::summarise_draws(
    posterior::as_draws(fit),
    "mean",
    "sd",
    "median",
    "mcse_mean",
    "ess_mean",
    "ess_bulk",
    "ess_tail",
    "rhat",
    ~ quantile(.x, c(0.025, 0.975, 0.3))
  )
  ours <- bayesstats_summary(fit, percentiles = 30)$table
  expect_equal(rownames(ours), theirs$variable)
  wanted <- c("mean", "sd", "median", "mcse", "ess", "ess_bulk", "ess_tail", "rhat")
  same(ours[c(wanted, "lower", "upper", "p30")], lapply(theirs[-1], as.numeric))
  chains <- coda::as.mcmc.list(fit)
  reduction <- coda::gelman.diag(chains, autoburnin = FALSE)
  same(bayesstats_grubin(fit)$table$Rc, reduction$psrf[, 1])
  same(bayesstats_grubin(fit)$scalars$mpsrf, reduction$mpsrf)
  same(bayesstats_geweke(fit)$table, lapply(coda::geweke.diag(chains), `[[`, "z"))
})

test_that("LOO, WAIC and their comparisons are those of loo", {
  people$y[1] <- 12
  fits <- list(a = linear(y ~ x, people[1:40, ]), b = linear(y ~ w, people[1:40, ]))
  logs <- lapply(fits, function(fit) {
    draws <- as.matrix(fit)
    centre <- draws[, 1:2] %*% t(model.matrix(fit$formula, people[1:40, ]))
    matrix(dnorm(people$y[col(centre)], centre, sqrt(draws[, 3]), log = TRUE), nrow(draws))
  })
  loos <- suppressWarnings(lapply(logs, loo::loo, r_eff = rep(1, 40)))
  ours <- bayesstats_loo(a = fits$a, b = fits$b, pointwise = TRUE)
  same(ours$table["a", 1:6], t(loos$a$estimates))
  same(ours$tables$pointwise_2$pareto_k, loos$b$diagnostics$pareto_k)
  same(ours$tables$pointwise_2$elpd_loo, loos$b$pointwise[, "elpd_loo"])
  same(ours$table[c("elpd_diff", "se_diff")], loo::loo_compare(loos)[c("a", "b"), 1:2])
  expect_match(ours$notes, "Pareto k is above 0.7 in 1 of 40 rows \\(1\\)", all = FALSE)
  stacked <- loo::stacking_weights(sapply(loos, function(x) x$pointwise[, "elpd_loo"]))
  expect_lt(max(abs(ours$table$weight - stacked)), 2e-3)
  same(bayesstats_waic(fits$a)$table, t(suppressWarnings(loo::waic(logs$a))$estimates))
})

test_that("parameters go by R's names, and fits by those of their arguments", {
  fit <- linear(y ~ x + g)
  draws <- as.matrix(fit)
  table <- summary(fit, c("(Intercept)", gap = "{gmid} - {(Intercept)}"))
  expect_equal(rownames(table), c("(Intercept)", "gap"))
  same(table$mean, c(mean(draws[, 1]), mean(draws[, "gmid"] - draws[, 1])))
  same(bayestest_interval(fit, "x", 0.9, 1)$table$mean, mean(draws[, 2] > 0.9 & draws[, 2] < 1))
  both <- bayestest_interval(fit, c("{x} > 1", "{gmid} > 1"), joint = TRUE)
  same(both$table$mean, mean(draws[, "x"] > 1 & draws[, "gmid"] > 1))
  file <- write_chains(fit, tempfile())
  same(bayesstats_ess(read_chains(file), "{y:x}")$table$ess, summary(fit)["x", "ess"])
  plain.fit <- linear(y ~ x) # nolint: object_name_linter.
  compared <- as.data.frame(bayesstats_ic(plain.fit, fit))
  expect_equal(rownames(compared), c("plain.fit", "fit"))
  same(compared$lbf[2], fit$scalars$lml - plain.fit$scalars$lml)
  expect_error(bayesstats_loo(fit, linear(y ~ x, people[-1, ])), "different rows")
})

test_that("every graph is drawn on R's device, which is left as it was", {
  fit <- linear(y ~ x, nchains = 2, mcmcsize = 500)
  dir.create(folder <- tempfile())
  grDevices::pdf(file.path(folder, "%02d.pdf"), onefile = FALSE)
  before <- par("mfrow", "mar", "oma")
  kinds <- c("trace", "ac", "histogram", "kdensity", "cusum", "matrix", "rank", "interval", "prior")
  for (kind in kinds) {
    plot(fit, kind)
  }
  pages <- plot(fit)$pages
  expect_identical(par("mfrow", "mar", "oma"), before)
  grDevices::dev.off()
  expect_length(list.files(folder), 12)
  expect_equal(vapply(pages, `[[`, "", "title"), c("(Intercept)", "x", "v"))
  same(pages[[2]]$panels[[1]]$layers[[2]]$y, fit$draws[, 2, "x"])
  same(pages[[3]]$panels[[3]]$layers[[1]]$y, acf(fit$draws[, 1, "v"], 40, plot = FALSE)$acf[-1])
  expect_message(bayesreport(fit, file <- tempfile(fileext = ".html"), title = "A & B"), "saved")
  expect_match(readLines(file), "<h1>A &amp; B</h1>", all = FALSE)
})

test_that("new data are laid out as the fit's were", {
  contrasts(people$g) <- contr.sum(3)
  model <- visits ~ poly(x, 2) + g + offset(log(w))
  fit <- bayesmh(model, people, likelihood = "poisson", prior = c("{visits:}" = "flat"), rseed = 1)
  reference <- glm(model, poisson, people)
  new <- data.frame(x = c(-1, NA, 2), g = c("high", "low", "high"), w = 3, row.names = letters[1:3])
  found <- suppressMessages(bayespredict(fit, new, rseed = 1))
  expect_equal(rownames(found), letters[1:3])
  expect_equal(found$mean, unname(predict(reference, new, "response")), tolerance = 0.02)
  expect_error(bayespredict(fit, transform(new, g = "other")), "new level")
  expect_error(bayespredict(fit, new[-1]), "no variable x")
  margins <- bayesmargins(fit, list(x = c(0, 1), g = "mid"), difference = TRUE)$table
  means <- sapply(0:1, function(at) {
    mean(predict(reference, transform(people, x = at, g = "mid"), "r"))
  })
  expect_equal(margins$mean, c(means, diff(means)), tolerance = 0.01)
  expect_equal(dim(suppressMessages(bayesreps(fit, 2))), c(300, 2))
  checks <- bayesstats_ppvalues(fit, list("max", own = max), rseed = 1)$table
  same(checks["max", ], checks["own", ])
  expect_length(bayesgraph(fit, "ppcheck")$pages, 1)
})

test_that("R's own names and row numbers are the ones that count", {
  people <- transform(people, a.b = x, a_b = w)
  people$x[1:5] <- NA
  fit <- linear(y ~ a.b + a_b, people)
  same(summary(fit, c(r = "{y:a_b}"))$mean, coef(fit)[["a_b"]])
  rows <- bayesstats_waic(linear(y ~ x, people), pointwise = TRUE)$tables$pointwise
  expect_equal(rownames(rows), as.character(6:300))
})

test_that("LOO follows functions of either style to their rows", {
  vague <- "normal(0,100)"
  by_vector <- function(b, d) {
    total <- 0
    for (i in seq_len(nrow(d))) {
      total <- total + dpois(d$visits[i], exp(b[1] + b[2] * d$x[i]), TRUE)
    }
    total
  }
  by_predictor <- function(xb, visits) -sum(dpois(visits, exp(xb), log = TRUE))
  prior <- c("{visits:}" = vague)
  by_row <- function(xb, visits) dpois(visits, exp(xb), log = TRUE)
  found <- bayesstats_loo(
    bayesmh(visits ~ x, people, llevaluator = by_row, callback = TRUE, prior = prior, rseed = 4),
    bayesmh(visits ~ x, people, likelihood = "poisson", prior = prior, rseed = 1),
    bayesmh(
      visits ~ x,
      people,
      llevaluator = by_predictor,
      negate = TRUE,
      prior = prior,
      rseed = 2
    ),
    bayesmh(
      llevaluator = by_vector,
      init = c(a = 0, b = 0),
      d = people,
      prior = c("{a b}" = vague),
      rseed = 3
    )
  )
  expect_lt(max(abs(found$table$elpd_diff)), 0.2)
})

test_that("an evaluator predicts with the user's simulator", {
  own <- function(xb, visits) dpois(visits, exp(xb), log = TRUE)
  fit <- bayesmh(visits ~ x, people, llevaluator = own, prior = c("{visits:}" = "flat"), rseed = 1)
  expect_error(bayespredict(fit), "way to simulate")
  new <- data.frame(x = 0:1)
  found <- suppressMessages(bayespredict(
    fit,
    new,
    simulate = "rpoisson(exp({visits:}))",
    rseed = 1
  ))
  expect_equal(found$mean, unname(exp(cumsum(coef(fit)))), tolerance = 0.03)
})

test_that("margins hold variables, not columns, at their means, and never centre anew", {
  fit <- linear(y ~ x + I(x^2))
  centre <- mean(people$x)
  same(bayesmargins(fit, atmeans = TRUE)$table$mean, sum(coef(fit)[1:3] * centre^(0:2)))
  found <- bayesmargins(fit, newdata = data.frame(x = 1:2))$table$mean
  same(found, sum(coef(fit)[1:3] * c(1, 1.5, 2.5)))
  expect_error(bayesmargins(linear(y ~ I(x - mean(x))), list(x = 0:1)), "reads other rows")
  expect_error(bayespredict(fit, data.frame(x = "1")), "was numeric")
})
