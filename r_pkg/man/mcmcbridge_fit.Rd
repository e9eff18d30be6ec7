\name{mcmcbridge_fit}
\alias{mcmcbridge_fit}
\alias{summary.mcmcbridge_chains}
\alias{coef.mcmcbridge_chains}
\alias{vcov.mcmcbridge_chains}
\alias{confint.mcmcbridge_chains}
\alias{as.matrix.mcmcbridge_chains}
\alias{as.array.mcmcbridge_chains}
\alias{as.data.frame.mcmcbridge_chains}
\alias{nobs.mcmcbridge_fit}
\alias{update.mcmcbridge_fit}
\alias{fixef}
\alias{ranef}
\title{Work with Fits and Chains}
\description{
A fit is a plain list, which \code{\link{saveRDS}} keeps whole. It holds \code{draws} (iteration, chain, parameter), \code{converged}, \code{scalars} such as \code{dic} and \code{lml}, \code{macros} and \code{notes}. \code{coda::as.mcmc.list} and \code{posterior::as_draws} convert it. \code{fixef} gives the means of the coefficients, and \code{ranef} a summary of each set of random effects. They pass other packages' models on to the generics of \pkg{nlme}, which also take these fits.
}
\usage{
\method{summary}{mcmcbridge_chains}(object, specs = NULL, ...)
\method{coef}{mcmcbridge_chains}(object, ...)
\method{vcov}{mcmcbridge_chains}(object, ...)
\method{confint}{mcmcbridge_chains}(object, parm, level = 0.95, hpd = FALSE, ...)
\method{as.matrix}{mcmcbridge_chains}(x, ...)
\method{as.array}{mcmcbridge_chains}(x, ...)
\method{as.data.frame}{mcmcbridge_chains}(x, ...)
\method{nobs}{mcmcbridge_fit}(object, ...)
fixef(object, ...)
ranef(object, ...)
\method{update}{mcmcbridge_fit}(object, ...)
}
\arguments{
  \item{object, x}{a fit from \code{\link{bayesmh}}, or chains from \code{\link{read_chains}}.}
  \item{specs}{parameters and expressions, as for \code{\link{bayesstats_summary}}.}
  \item{parm}{the parameters, by name or number. By default, all.}
  \item{level, hpd}{the level of the credible intervals, and whether they are the shortest rather than equal-tailed.}
  \item{\dots}{for \code{summary}: the options of \code{\link{bayesstats_summary}}, such as \code{hpd}. For \code{update}: the arguments to change.}
}
\value{
\code{summary} gives a data frame with a row for each parameter, with which are printed the fit's \code{cautions}: that it has not converged, that a default prior shapes the answer, that there are several modes, or that a mean may not exist. The last three are also warnings of class \code{mcmcbridge_caution} when the model is fitted. \code{coef} and \code{vcov} give the posterior mean and covariance. \code{as.matrix} and \code{as.data.frame} give the draws, one chain after another.
}
\examples{
fit <- bayesmh(am ~ mpg, data = mtcars, likelihood = "logit",
               prior = c("{am:}" = "normal(0, sd = 10)"), rseed = 1)
summary(fit, hpd = TRUE)
confint(fit, "mpg", level = 0.9)
mean(as.matrix(fit)[, "mpg"] > 0)
coef(update(fit, . ~ . + wt))
}
