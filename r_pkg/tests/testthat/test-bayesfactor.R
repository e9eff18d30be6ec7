before <- sleep$extra[1:10]
after <- sleep$extra[11:20]

test_that("vectors and formulas give the figures of BayesFactor's t tests", {
  expect_equal(bayesfactor("ttest", before)$bf, 0.616861, tolerance = 1e-6)
  expect_equal(bayesfactor("ttest", before + 3, mu = 3)$bf, 0.616861, tolerance = 1e-6)
  expect_equal(bayesfactor("ttest", before, after, paired = TRUE)$bf, 17.25888, tolerance = 1e-6)
  one_group <- bayesfactor("ttest", extra ~ 1, sleep, subset = group == 1)
  expect_equal(one_group$bf, 0.616861, tolerance = 1e-6)
  sided <- bayesfactor("ttest", before - after, nullinterval = c(-Inf, 0))
  expect_equal(sided$table$bf[1:2], c(34.41694, 0.100825), tolerance = 1e-5)
  expect_null(sided$bf)
  groups <- split(ToothGrowth$len, ToothGrowth$supp)
  expect_message(apart <- bayesfactor("ttest", c(groups$OJ, NA), groups$VC), "1 observation")
  expect_equal(apart$bf, 1.198757, tolerance = 1e-6)
  expect_equal(bayesfactor("ttest", len ~ supp, ToothGrowth)$scalars$t, apart$scalars$t)
  expect_equal(bayesfactor("ttest len, by(supp)", ToothGrowth)$logbf, apart$logbf)
})

test_that("text is in the order that factor() gives it", {
  skip_if_not(capabilities("ICU"))
  collation <- Sys.getlocale("LC_COLLATE")
  on.exit(Sys.setlocale("LC_COLLATE", collation))
  icuSetCollate(locale = "en_US")
  arms <- data.frame(y = c(before, after), arm = rep(c("control", "Treated"), each = 10))
  found <- bayesfactor("ttest", y ~ arm, arms)$scalars$t
  expect_equal(found, t.test(before, after)$statistic[[1]])
})

test_that("a table may be a matrix, a formula or two vectors", {
  counts <- as.table(matrix(c(13, 30, 44, 15, 13, 65), 3))
  cells <- as.data.frame(counts)
  each <- cells[rep(1:6, cells$Freq), ]
  found <- c(
    bayesfactor("tabulate", counts, plan = "rows")$bf,
    bayesfactor("tabulate", Freq ~ Var1 + Var2, cells, plan = "rows")$bf,
    bayesfactor("tabulate", ~ Var1 + Var2, each, plan = "rows")$bf,
    bayesfactor("tabulate", each$Var2, each$Var1, plan = "cols")$bf
  )
  expect_equal(found, rep(11.78082, 4), tolerance = 1e-6)
})

test_that("formulas name the terms of regressions and analyses of variance", {
  subsets <- as.data.frame(bayesfactor("regress", rating ~ ., attitude))
  expect_equal(rownames(subsets)[1:2], c("complaints", "complaints + learning"))
  expect_equal(subsets$bf[1:2], c(417938.6, 207271.9), tolerance = 1e-6)
  formula <- log(Sepal.Length) ~ scale(Petal.Width) * Sepal.Width
  full <- bayesfactor("regress", formula, iris, models = "full")
  expect_equal(full$scalars$r2, summary(stats::lm(formula, iris))$r.squared)
  doses <- bayesfactor("anova", len ~ factor(dose), ToothGrowth)
  expect_equal(doses$bf, 4.98364e12, tolerance = 1e-5)
  expect_error(bayesfactor("anova", mpg ~ factor(am) + cyl, mtcars), "cyl is not a factor")
  expect_equal(bayesfactor("anova", mpg ~ factor(am), mtcars, random = "cyl")$macros$random, "cyl")

  nights <- stats::setNames(sleep, c("extra sleep", "in", "the.id"))
  scale <- c("in" = "wide")
  barred <- bayesfactor("anova", `extra sleep` ~ `in` + (1 | the.id), nights, rscaleeffects = scale)
  named <- bayesfactor("anova", extra ~ group, sleep, random = "ID", rscale = "wide")
  expect_equal(barred$logbf, named$logbf)
  expect_equal(named$macros$random, "ID")
})

test_that("draws are chains, and become the active results", {
  set.seed(1)
  effect <- bayesfactor("ttest", before, nullinterval = c(0, Inf), draws = 500)
  expect_gt(min(as.matrix(effect)[, "delta"]), 0)
  expect_equal(rownames(effect$table), c("inside", "outside", "inside_outside"))
  expect_equal(bridge("bayesstats summary {delta}")$table$mean, coef(effect)[["delta"]])
  expect_equal(bayestest_interval(effect, "delta", lower = 0)$table$mean, 1)
  set.seed(1)
  again <- bayesfactor("ttest", before, nullinterval = c(0, Inf), draws = 500)
  expect_identical(again$draws, effect$draws)
})

test_that("what cannot be meant is refused", {
  expect_error(bayesfactor("ttest", before, after[-1], paired = TRUE), "one length")
  expect_error(bayesfactor("ttest", extra ~ group, sleep, paired = TRUE), "two vectors")
  expect_error(bayesfactor("ttest", sleep$extra, sleep$group), "write a formula")
  expect_error(bayesfactor("ttest", before, nullInterval = 0:1), "Did you mean nullinterval")
  expect_error(bayesfactor("regress", len ~ supp, ToothGrowth), "supp is a factor")
  expect_error(bayesfactor("regress", len ~ dose - 1, ToothGrowth), "intercept")
  expect_error(bayesfactor("regress", len ~ poly(dose, 2), ToothGrowth), "one variable")
  expect_error(bayesfactor("anova", extra ~ group + (group | ID), sleep), "random factors")
  expect_error(bayesfactor("tabulate", addmargins(table(sleep[2:3])), plan = "joint"), "totals")
})
