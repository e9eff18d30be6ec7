\name{bayesbart}
\alias{bayesbart}
\alias{bart_inclusion}
\alias{bart_dependence}
\alias{predict.mcmcbridge_bart}
\alias{plot.mcmcbridge_bart}
\alias{nobs.mcmcbridge_bart}
\title{Treatment Effects by Bayesian Additive Regression Trees}
\description{
\code{bayesbart} estimates the effects of two or more treatments on a continuous or binary outcome, with no form assumed for the confounders. The engine needs its \code{bart} extra: without it, the error gives the command that adds it.
}
\usage{
bayesbart(formula, data = NULL, treatment, subset = NULL, ...)
bart_inclusion(x)
bart_dependence(x, variables = NULL, newdata = NULL, ...)
\method{predict}{mcmcbridge_bart}(object, newdata = NULL, summary = "mean", ...)
\method{plot}{mcmcbridge_bart}(x, kind = "diagnostics", specs = NULL, newdata = NULL, ...)
\method{nobs}{mcmcbridge_bart}(object, ...)
}
\arguments{
  \item{formula}{the outcome and the covariates, without the treatment or interactions; or Stata's text, such as \code{"y x i.g"}. An outcome that is 0 or 1, logical, or a factor of two levels is binary.}
  \item{data, newdata}{data frames.}
  \item{treatment}{the name of a factor, or of a variable with whole numbers from 0 up. Its first level is the control; text is ordered as by \code{factor}.}
  \item{subset}{the rows to use.}
  \item{x, object}{a fit of \code{bayesbart}.}
  \item{variables}{names of covariates, as in the formula: \code{"log(w)"} or \code{"log_w"}, not \code{"w"}. By default, the twelve most important.}
  \item{summary}{\code{"mean"}, \code{"median"}, \code{"std"} or \code{"cri"}.}
  \item{kind}{\code{"inclusion"}, \code{"dependence"}, \code{"ppcheck"}, or a kind of \code{\link{bayesgraph}}.}
  \item{specs}{covariates for \code{"dependence"}, and otherwise parameters.}
  \item{\dots}{for \code{bayesbart}: \code{control}, \code{population}, \code{likelihood}, \code{trees}, \code{effecttrees}, \code{nchains}, \code{mcmcsize}, \code{burnin}, \code{thinning}, \code{rseed}, \code{clevel}, \code{hpd}, \code{saving}. For \code{predict}: \code{treatment}, a level to give every row; and one of \code{mu = TRUE} for the outcome without its noise, \code{effect = TRUE} for the row's effect, and \code{propensity = TRUE}. For partial dependence: \code{effect}, \code{npoints}, \code{nrows}, \code{clevel}, \code{hpd}.}
}
\value{
The fit is chains, for \code{summary}, \code{confint}, \code{\link{bayestest_interval}}, \code{\link{write_chains}} and the like. \code{ATE} is a treatment's average effect against the control, \code{ATET} that on those who had it, and \code{POmean} the mean outcome if all had it. A factor's levels are numbered from 1, as in \code{ATE:2.z}. \code{converged} gives the verdict, and a fit that fails it warns.

\code{bart_inclusion} has a row for each covariate, with its importance for the predictions, its splits and its share of them in the trees for the outcome's level and for the effect, and the sd of its part in the log odds of treatment. \code{bart_dependence} has a row for each covariate, value and treatment.
}
\examples{
\donttest{
fit <- bayesbart(mpg ~ wt + hp, mtcars, treatment = "am", rseed = 1)
fit
bart_inclusion(fit)
predict(fit, data.frame(wt = 3, hp = 120), "cri", effect = TRUE)
plot(fit, "dependence")
}
}
