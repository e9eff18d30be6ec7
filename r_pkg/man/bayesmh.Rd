\name{bayesmh}
\alias{bayesmh}
\alias{mcmcbridge}
\title{Fit a Bayesian Model by MCMC}
\description{
Compiles the model, chooses a sampler, runs it and checks convergence. \code{\link{set.seed}} repeats a run, and an interrupt returns the draws so far. For long runs see \code{\link{bayes_extend}}.
}
\usage{
bayesmh(formula = NULL, ..., data = NULL, likelihood = NULL, prior = NULL,
        evaluator = NULL, llevaluator = NULL, init = NULL, lower = NULL,
        upper = NULL, parameters = NULL, arguments = list(),
        negate = FALSE, cores = 1, subset, weights, offset, na.action,
        contrasts = NULL)
}
\arguments{
  \item{formula}{a formula; with an evaluator, also a list of them, whose names label the equations, or nothing; or a model in Stata's syntax, such as \code{"y x i.g if z > 0"}.}
  \item{\dots}{options of the engine, such as \code{mcmcsize}, \code{burnin}, \code{thinning}, \code{nchains}, \code{rseed}, \code{method}, \code{clevel}, \code{hpd}, \code{saving} and \code{callback = TRUE}; and further arguments of the evaluator. A name that is an argument of the evaluator goes to it.}
  \item{data}{a data frame. It may also be the second argument, without its name.}
  \item{likelihood}{text: \code{"normal({var})"}, \code{"lognormal({var})"}, \code{"t({var}, 7)"}, \code{"exponential"}, \code{"logit"}, \code{"probit"}, \code{"binomial"}, \code{"poisson"}, \code{"nbinomial({phi})"}, or any other that Stata's \code{bayesmh} spells so. Braces name a parameter.}
  \item{prior}{a named character vector that gives every parameter one prior. A name is a coefficient, a term, \code{"{y:}"} for all the coefficients of \code{y}, or a list such as \code{"{a b}"}. \strong{Second arguments are variances and scales}, unless they are named: \code{"normal(0, sd = 10)"}, \code{"gamma(2, rate = .1)"}.}
  \item{evaluator, llevaluator}{a function that gives the log posterior, or the log likelihood.}
  \item{init}{starting values. Without a formula they also name the parameters. For a function with an argument for each parameter, a list with those names, which may hold vectors; by default, its numeric defaults.}
  \item{lower, upper}{limits on an evaluator's parameters, by name or in the order of \code{init}.}
  \item{parameters}{with a formula and an evaluator, the names of more parameters, or their named starting values.}
  \item{arguments}{a list of further arguments of the evaluator. It is needed for a name that \code{bayesmh} has too, such as \code{lower}.}
  \item{negate}{whether the function gives minus the log density, as for \code{\link[stats]{optim}}.}
  \item{cores}{R processes among which to share the calls of a function that cannot be translated.}
  \item{subset, weights, offset, na.action, contrasts}{as in \code{\link[stats]{glm}}. Where the likelihood has a variance, weights are precisions.}
}
\section{Evaluators}{
Without a formula the function is given the parameter vector first, or, if the names in \code{init} are
its arguments, each parameter by name, as in \code{stats4::mle}. With formulas it is given each
linear predictor, each of \code{parameters} (by name, where it has the name), and the rows used if it has an argument \code{data}.
An argument that is left over and is named as a column is given that column.
It returns a total, a 1 x 1 matrix, a value for each row, or a list with an element \code{LP}.
If the list has \code{parm}, as in LaplacesDemon, a point that comes back changed is rejected; a change
that is more than a limit, such as rounding, is refused.
\code{NA}, \code{NaN} and \code{-Inf} reject the point. An error, or any other value, stops the fit if
it arises at the start or among likely values; far from the posterior it rejects the point.

Read variables from \code{data}. A function that pairs a predictor with a vector that still has the
dropped rows, or recycles it over a longer vector, is refused.

A function made of arithmetic, subscripts, \code{if}, loops, \code{\%*\%}, the usual d and p
functions and other such functions is translated and compiled, and its values are checked against
R's before and after the run. Any other is called in this session, where only its first call may
print or warn. The line under the header says which happened, and why.
}
\value{
A fit, for which see \link{mcmcbridge_fit}. One that has not converged gives a warning of class \code{mcmcbridge_convergence}. If \code{saving} fails after the run, the fit is returned with a warning of class \code{mcmcbridge_unsaved}. Errors have class \code{mcmcbridge_error}.
}
\examples{
fit <- bayesmh(am ~ mpg, data = mtcars, likelihood = "logit",
               prior = c("{am:}" = "normal(0, sd = 10)"), rseed = 1)
fit

# A log likelihood of one vector, with its own data
waits <- function(theta, x) dgamma(x, theta["shape"], theta["rate"], log = TRUE)
bayesmh(llevaluator = waits, init = c(shape = 1, rate = 1), x = faithful$eruptions,
        prior = c("{shape rate}" = "exponential(100)"), rseed = 1)

# A log likelihood of linear predictors
spread <- function(mean, log_sd, data) dnorm(data$mpg, mean, exp(log_sd), log = TRUE)
bayesmh(list(mpg ~ wt, am ~ hp), data = mtcars, llevaluator = spread,
        prior = c("{mpg:} {am:}" = "normal(0, sd = 100)"), rseed = 1)
}
