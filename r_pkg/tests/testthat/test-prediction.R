quick <- function(...) {
  suppressMessages(eval.parent(substitute(bayes(..., mcmcsize = 1000, rseed = 1))))
}

test_that("predict() is the mean of the expected value, which has an interval of its own", {
  fit <- quick(sick ~ x, people, binomial)
  new <- data.frame(x = c(0, 0, -9))
  exact <- plogis(cbind(1, new$x) %*% t(as.matrix(fit)))
  expect_equal(unname(predict(fit, new, type = "response")), rowMeans(exact))
  ends <- t(apply(exact, 1, quantile, c(0.05, 0.95)))
  found <- predict(fit, new, interval = "confidence", level = 0.9)
  expect_equal(found, cbind(rowMeans(exact), ends), ignore_attr = TRUE)
  expect_equal(predict(fit, new, interval = "prediction")[1, -1], c(lwr = 0, upr = 1))
  expect_length(predict(fit, data.frame(x = c(1, NA)), na.action = na.omit), 1)
  expect_message(expect_equal(predict(fit, data.frame(x = NA)), c("1" = NA_real_)), "in x")
})

test_that("levels keep their names, in coefficients and in probabilities", {
  blood <- transform(people, g = factor(g, labels = c("A+", "A-", "<18")))
  fit <- quick(g ~ x, blood, "mlogit", baseoutcome = "2")
  expect_named(coef(fit), c("A+:(Intercept)", "A+:x", "<18:(Intercept)", "<18:x"))
  tight <- quick(g ~ x, blood, "mlogit", baseoutcome = "2", prior = c("{A+:}" = "normal(1,1e-6)"))
  expect_equal(unname(coef(tight)[1:2]), c(1, 1), tolerance = 0.01)
  chances <- predict(fit)
  expect_equal(colMeans(chances), c(prop.table(table(blood$g))), tolerance = 0.02)
  expect_equal(predict(fit, category = "A-"), chances[, "A-"])
  expect_equal(rownames(bayesmargins(fit)$table), paste0(levels(blood$g), ":margin"))
  flat <- c("{g:}" = "flat")
  ordinal <- bayesmh(g ~ x, people, likelihood = "ologit", prior = flat, mcmcsize = 1000, rseed = 1)
  expect_equal(colnames(predict(ordinal, data.frame(x = 1))), levels(people$g))
  slopes <- quick(y ~ 0 + g, transform(blood, g = relevel(g, "<18")))
  expect_equal(unname(predict(slopes, data.frame(g = "<18"))), coef(slopes)[["g<18"]])
})

test_that("re.form chooses the random effects, as in lme4", {
  sites <- transform(people, site = gl(15, 20), day = gl(10, 1, 300))
  fit <- quick(visits ~ x + (1 | site) + (1 | day), sites, poisson)
  draws <- as.matrix(fit)
  fixed <- draws[, "(Intercept)"] + draws[, "x"]
  for (none in list(NA, ~0)) {
    expect_equal(predict(fit, data.frame(x = 1), re.form = none)[[1]], mean(exp(fixed)))
  }
  expect_equal(
    predict(fit, data.frame(x = 1, day = "3"), re.form = ~ (1 | day))[[1]],
    mean(exp(fixed + draws[, "UU0[day]:3"]))
  )
  expect_equal(predict(fit, re.form = NULL), predict(fit, re.form = ~ (1 | site) + (1 | day)))
  expect_equal(bayesmargins(fit, list(x = 1), re.form = NA)$table$mean, mean(exp(fixed)))
  expect_error(predict(fit, re.form = ~ (x | day)), "effect x | day", fixed = TRUE)
})

test_that("dropped rows are counted, and na.exclude keeps their places", {
  holes <- transform(people, x = replace(x, 1:20, NA), w = replace(w, c(20, 21, 40), c(NA, NA, 0)))
  fit <- quick(y ~ x, holes, weights = w, na.action = na.exclude)
  expect_equal(fit$scalars$N_dropped, 21)
  expect_match(fit$notes, "^21 observations .* x \\(20\\) and weights = w \\(2\\)", all = FALSE)
  expect_named(found <- predict(fit), rownames(holes))
  expect_equal(unname(which(is.na(found))), c(1:21, 40))
  expect_equal(found[50], predict(fit, holes[50, ]))
  expect_equal(quick(y ~ x, holes, over = "g")$scalars$N_dropped, 20)
  expect_message(bayesfactor("regress", "y ~ x", holes), "20 observations dropped")
})

test_that("an empty cell and a row off the span are missing, with the reason", {
  rest <- transform(people, twice = 2 * x)[people$g != "high" | people$sick == "no", ]
  fit <- quick(y ~ g * sick + x + twice, rest)
  new <- data.frame(g = "high", sick = c("yes", "no", "no"), x = 1, twice = c(2, 2, 3))
  for (is_recorded in c(TRUE, FALSE)) {
    expect_message(found <- predict(fit, new), "not estimable.*had ghigh:sickyes.*determined twice")
    expect_equal(unname(is.na(found)), c(TRUE, FALSE, TRUE))
    expect_identical(found[[1]], NA_real_)
    fit$stored$metadata <- sub("\"aliases\"", "\"unread\"", fit$stored$metadata)
  }
  expect_equal(is.na(bayesmargins(fit, list(g = c("low", "high")))$table$mean), c(FALSE, TRUE))
})

test_that("only a hierarchical prior fills an empty cell", {
  rest <- people[people$g != "high" | people$sick == "no", ]
  new <- data.frame(g = "high", sick = c("yes", "no"))
  under <- function(...) {
    suppressMessages(bayesmh(y ~ g * sick, rest, likelihood = "normal(1)", prior = c(...)))
  }
  expect_message(found <- predict(under("{y:}" = "normal(0, 100)"), new), "had ghigh:sickyes")
  expect_equal(unname(is.na(found)), c(TRUE, FALSE))
  expect_false(anyNA(predict(under("{y:}" = "normal(0, {v})", v = "igamma(3, 3)"), new)))
})

test_that("a formula may be text, and a time keeps the unit of the fit", {
  timed <- transform(people, when = as.Date("2024-01-01") + seq_len(300))
  fit <- quick("y ~ when", timed)
  flat <- c("{y:}" = "flat")
  expect_length(coef(bayesmh("y ~ x", people, likelihood = "normal(1)", prior = flat)), 2)
  midnight <- data.frame(when = as.POSIXct("2024-02-01", "Asia/Tokyo"))
  expect_equal(predict(fit, midnight), predict(fit, data.frame(when = as.Date("2024-02-01"))))
  expect_error(predict(fit, data.frame(when = 5)), "when was a date in the fit, but is numeric")
})

test_that("messages name the variable at fault, and the user's own row", {
  odd <- transform(people, income = NA_real_, one = "a", x = replace(x, 1:2, NA))
  odd$my.w <- replace(odd$w, 7, 0)
  expect_error(bayes(y ~ x + income, odd), "income (300), x (2)", fixed = TRUE)
  expect_error(bayes(y ~ x + one, odd), "one needs two levels")
  expect_error(bayes(y ~ x, odd, na.action = na.fail), "values in x (2)", fixed = TRUE)
  expect_error(bayes(y ~ x, odd, subset = w > 9), "subset = w > 9 chooses none")
  expect_error(bayes(y ~ x, odd, weights = -w), "weights = -w must")
  expect_error(bayes(y ~ x + log(my.w), odd), "log[(]my.w[)] is infinite in observation 7")
  expect_error(bayes(my.w ~ x, odd, poisson), "outcome my.w .* observation 3")
  expect_error(bayes(y ~ x + offset(log(my.w)), odd), "offset(log(my.w)) is inf", fixed = TRUE)
  expect_error(bayesfactor("regress", y ~ log(my.w), odd), "log(my.w) is infinite", fixed = TRUE)
  expect_error(bayesbart("y ~ log(income)", odd, "sick"), "log(income) (300)", fixed = TRUE)
  centred <- quick(y ~ x + I(w - mean(w)), people)
  expect_error(predict(centred, people[1:2, ]), "I(w - mean(w)) reads other rows", fixed = TRUE)
})
