\name{bayesstats_summary}
\alias{bayesstats_summary}
\alias{bayesstats_ess}
\alias{bayesstats_grubin}
\alias{bayesstats_geweke}
\alias{bayestest_interval}
\title{Summarise, Check and Test the Draws}
\description{
Posterior summaries, effective sample sizes, the Gelman-Rubin and Geweke diagnostics, and the probability of a statement about the parameters.
}
\usage{
bayesstats_summary(x, specs = NULL, ...)
bayesstats_ess(x, specs = NULL, ...)
bayesstats_grubin(x, specs = NULL, ...)
bayesstats_geweke(x, specs = NULL, ...)
bayestest_interval(x, specs, lower = NULL, upper = NULL, inclusive = FALSE, ...)
}
\arguments{
  \item{x}{a fit, or chains.}
  \item{specs}{text: parameters, and expressions with parameters in braces, such as \code{c("mpg", odds = "exp({mpg})")}. By default, all parameters. A test without limits takes statements, such as \code{"{a} > {b}"}.}
  \item{lower, upper, inclusive}{the limits of one subject, and whether they belong to the interval.}
  \item{\dots}{\code{skip} and \code{chains}. For a summary: \code{clevel}, \code{hpd}, \code{batch}, \code{mode}, \code{percentiles}. For it, sample sizes and tests: \code{corrlag}, \code{corrtol}, \code{sepchains}. For Gelman-Rubin: \code{sort}. For Geweke: \code{first}, \code{last}. For tests: \code{joint}.}
}
\value{
A result that prints as in Stata. Its \code{table} is a data frame, as \code{as.data.frame} gives, and it has \code{scalars} and \code{notes}.
}
\examples{
fit <- bayesmh(am ~ mpg, data = mtcars, likelihood = "logit", nchains = 2,
               prior = c("{am:}" = "normal(0, sd = 10)"), rseed = 1)
bayesstats_summary(fit, c(odds = "exp({mpg})"), percentiles = c(5, 95))
bayesstats_ess(fit)
bayesstats_grubin(fit)$scalars$mpsrf
bayesstats_geweke(fit)
bayestest_interval(fit, "mpg", lower = 0.2)
}
