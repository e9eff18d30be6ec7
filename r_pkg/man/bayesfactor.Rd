\name{bayesfactor}
\alias{bayesfactor}
\title{Default Bayes Factors}
\description{
Bayes factors for t tests, tables of counts, regression and analysis of variance, with the priors of the BayesFactor package. They are integrated on the log scale, and need no seed.
}
\usage{
bayesfactor(test, x = NULL, y = NULL, ..., data = NULL, paired = FALSE, subset)
}
\arguments{
  \item{test}{\code{"ttest"}, \code{"tabulate"}, \code{"regress"} or \code{"anova"}; or a command in Stata's syntax, such as \code{"ttest x == y if z > 0"}.}
  \item{x}{a formula: \code{y ~ 1} or \code{y ~ g} for a t test, and \code{~ a + b} or \code{counts ~ a + b} for a table. The fixed terms of an ANOVA must be factors, text or logical. Text is ordered as by \code{factor}. A t test also takes a vector, and \code{"tabulate"} a vector or a table.}
  \item{y}{a second vector.}
  \item{\dots}{options, which are listed below.}
  \item{data}{a data frame. It may also follow the formula or the command, without its name. Rows with missing values are dropped, with a note.}
  \item{paired}{whether two vectors are paired.}
  \item{subset}{with a formula, the rows to use.}
}
\section{Options}{
\describe{
  \item{\code{rscale}}{the prior's scale: \code{"medium"}, \code{"wide"}, \code{"ultrawide"} or a number.}
  \item{\code{mu}, \code{nullinterval}}{of a t test: the null mean or difference, and two effect sizes such as \code{c(0, Inf)}. The interval and its complement are each set against no effect, and then against each other.}
  \item{\code{plan}, \code{concentration}}{of a table: what the design fixed, which is \code{"poisson"} (nothing), \code{"joint"} (the total), \code{"rows"}, \code{"cols"} or \code{"hypergeom"} (both margins); and the prior's concentration, 1 by default.}
  \item{\code{models}}{\code{"all"} (the default of a regression), \code{"withmain"} (that of an ANOVA), \code{"dropone"}, \code{"addone"} or \code{"full"}. \code{best} keeps only so many rows.}
  \item{\code{random}}{of an ANOVA: the names of random factors, which may also be written \code{(1 | id)}. They and their interactions are in every model. \code{rscalerandom} is their scale, and \code{rscaleeffects = c("a:b" = 0.3)} sets that of single terms. Only the terms in the formula are used.}
  \item{\code{draws}}{\code{TRUE} for 10,000 posterior draws of the effects, or their number. It takes \code{rseed}, \code{nchains}, \code{clevel}, \code{hpd} and \code{saving}.}
}
}
\value{
A result whose \code{table} has a row for each comparison, best first, with the columns \code{bf}, \code{logbf} and \code{error} (relative). A single comparison also has the elements \code{bf} and \code{logbf}. \code{tables} may hold \code{dropone} and \code{inclusion} too.
With \code{draws} the result is also a set of chains, for \code{summary}, \code{plot}, \code{\link{bayestest_interval}} and the rest.
}
\examples{
bayesfactor("ttest", sleep$extra[1:10], sleep$extra[11:20], paired = TRUE)$bf
bayesfactor("tabulate", table(mtcars$am, mtcars$vs), plan = "joint")
bayesfactor("regress", rating ~ ., attitude, best = 3)
bayesfactor("anova", extra ~ group + (1 | ID), sleep)

effect <- bayesfactor("ttest", len ~ supp, ToothGrowth, draws = 2000, rseed = 1)
bayestest_interval(effect, "delta", lower = 0)
}
