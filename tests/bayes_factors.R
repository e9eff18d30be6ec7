# Random cases for tests/test_bayesfactor.py: each saves its data, and prints our command with what
# the BayesFactor package gives for it.
suppressMessages(library(BayesFactor))
set.seed(2012)
file <- ""

use <- function(data) {
  file <<- tempfile("case", ".", ".rds")
  saveRDS(data, file, compress = FALSE)
}

report <- function(command, found, rows = NULL) {
  own <- found@bayesFactor
  rows <- if (is.null(rows)) rownames(own) else rows
  cat(sprintf("%s\t%s\t%s\t%.17g\t%g\n", file, command, rows, own$bf, own$error), sep = "")
}

some_scale <- function() {
  sample(list("medium", "wide", "ultrawide", round(runif(1, 0.1, 2), 2)), 1)[[1]]
}

for (n in c(3, 5, 12, 40, 300, 5000, 1e6)) {
  d <- data.frame(g = factor(c(1, 2, sample(2, n - 2, TRUE, 1:2))), z = rnorm(n))
  d$x <- d$z + rnorm(n) + rnorm(1, 0, 3) / sqrt(n) * as.numeric(d$g)
  use(d)
  r <- some_scale()
  mu <- round(rnorm(1) / sqrt(n), 5)
  ends <- sort(c(round(rnorm(1) / sqrt(n), 5), sample(c(-Inf, Inf, round(2 / sqrt(n), 5)), 1)))
  interval <- paste0("nullinterval(", ends[1], " ", ends[2], ") rscale(", r, ")")
  sides <- c("inside", "outside")
  first <- d$x[d$g == 1]
  second <- d$x[d$g == 2]
  found <- ttestBF(d$x, mu = mu, rscale = r)
  report(paste0("ttest x == ", mu, ", rscale(", r, ")"), found, "effect")
  report("ttest x == z", ttestBF(d$x, d$z, paired = TRUE), "effect")
  report(paste("ttest x,", interval), ttestBF(d$x, nullInterval = ends, rscale = r), sides)
  if (n > 5) {
    report("ttest x, by(g)", ttestBF(first, second), "effect")
    found <- ttestBF(first, second, nullInterval = ends, rscale = r)
    report(paste("ttest x, by(g)", interval), found, sides)
  }
}

for (n in c(25, 60, 400, 5000, 1e6)) {
  for (shape in list(c(2, 2), sample(2:4, 2))) {
    chances <- outer(runif(shape[1], 1, 2), runif(shape[2], 1, 2)) * exp(rnorm(prod(shape)) / n^0.3)
    counts <- matrix(rmultinom(1, n, chances), shape[1])
    a <- sample(c(1, 1.5, 4), 1)
    types <- c(poisson = "poisson", joint = "jointMulti", rows = "indepMulti", cols = "indepMulti")
    typed <- paste(apply(counts, 1, paste, collapse = " "), collapse = " \\ ")
    for (plan in c(names(types), if (all(shape == 2) && n < 1e4) "hypergeom")) {
      margin <- if (plan %in% c("rows", "cols")) plan
      found <- contingencyTableBF(counts, c(types, hypergeom = "hypergeom")[[plan]], margin, a)
      report(sprintf("tabulate %s, plan(%s) conc(%g)", typed, plan, a), found, "dependence")
    }
  }
}

for (n in c(8, 30, 500, 1e6)) {
  p <- if (n < 1e6) 4 else 2
  x <- matrix(rnorm(n * p) + rnorm(n), n, dimnames = list(NULL, paste0("x", 1:p)))
  use(d <- data.frame(x, y = c(x %*% (rnorm(p) * n^-0.3)) + rnorm(n)))
  r <- some_scale()
  report(paste0("regress y x*, rscale(", r, ")"), regressionBF(y ~ ., d, rscaleCont = r))
  if (n < 1e6) {
    top <- regressionBF(y ~ ., d, whichModels = "top")
    kept <- strsplit(rownames(top@bayesFactor), " + ", TRUE)
    report("regress y x*, dropone", top, vapply(kept, setdiff, "", x = colnames(x)))
  }
}

unbalanced <- function(n, ...) {
  d <- as.data.frame(lapply(list(...), function(size) factor(sample(size, n, TRUE, 2 + 1:size))))
  d$y <- rnorm(n) + rowSums(sapply(d, function(x) rnorm(nlevels(x), 0, 2 * n^-0.3)[x]))
  d
}

for (n in c(40, 200)) {
  use(d <- unbalanced(n, a = 2, b = 3, id = 6, item = 4))
  report("anova y a##b, rscale(wide)", anovaBF(y ~ a * b, d, rscaleFixed = "wide"))
  found <- anovaBF(y ~ a * b + id + item, d, c("id", "item"), rscaleRandom = "medium")
  report("anova y a##b, random(id item) rscalerandom(medium)", found)
  found <- lmBF(y ~ a + id + a:id, d, "id", rscaleEffects = c(a = 0.3))
  found <- found / lmBF(y ~ id + a:id, d, "id")
  report("anova y a id#a, random(id) rscaleeffects(a(.3))", found, "a")
}
use(d <- unbalanced(1e6, a = 2, b = 3))
# The package takes minutes over an interaction in so many rows.
report("anova y a b", c(lmBF(y ~ b, d), lmBF(y ~ a + b, d, method = "simple")))
