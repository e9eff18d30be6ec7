\name{bayes}
\alias{bayes}
\title{Fit a Regression Model with Default Priors}
\description{
Stata's \code{bayes:} prefix, for a formula and a family. The result is as that of
\code{\link{bayesmh}}, and all postestimation applies to it.
}
\usage{
bayes(formula, data = NULL, family = stats::gaussian(), ..., prior = NULL,
      subset, weights, offset, na.action, contrasts = NULL)
}
\arguments{
  \item{formula}{A formula, or a whole command in Stata's syntax, such as \code{"logit y x, or"}.}
  \item{data}{A data frame.}
  \item{family}{\code{gaussian}, \code{binomial}, \code{poisson}, \code{Gamma} or
    \code{inverse.gaussian}, with any of their links; or the name of a Stata command:
    \code{"nbreg"}, \code{"zip"}, \code{"zinb"}, \code{"tpoisson"}, \code{"ologit"},
    \code{"oprobit"}, \code{"mlogit"}, \code{"clogit"}, \code{"tobit"}, \code{"intreg"},
    \code{"truncreg"}, \code{"hetregress"}, \code{"betareg"}, \code{"heckman"}, \code{"streg"},
    \code{"qreg"}, \code{"churdle"}, \code{"mvreg"} or \code{"var"}.}
  \item{\dots}{Options of the prefix, such as \code{rseed}, \code{nchains}, \code{normalprior},
    \code{weakprior = TRUE} and \code{or = TRUE}; and of the command, such as \code{ll = 0},
    \code{quantile = 0.25}, \code{distribution = "weibull"} and \code{group = ~id}. A further
    equation is a formula: \code{inflate = ~z}, \code{het = ~z}, \code{scale = ~z},
    \code{select = works ~ z}, \code{ancillary = ~z}.}
  \item{prior}{Priors that replace the defaults, as in \code{\link{bayesmh}}.}
  \item{subset, weights, offset, na.action, contrasts}{As in \code{\link[stats]{glm}}.}
}
\details{
The response is \code{Surv(time, event)} or \code{Surv(start, stop, event)} for \code{"streg"};
\code{cbind(y1, y2)} for \code{"mvreg"} and \code{"var"}, whose rows are taken to be in order of
time; and \code{cbind(lower, upper)} for \code{"intreg"}, with \code{NA} for an open end.
The base of \code{"mlogit"} is the most frequent level, as in Stata, unless \code{baseoutcome} names
another. \code{"churdle"} takes \code{model = "linear"} or \code{"exponential"}.

Random effects are written as in \pkg{lme4}: \code{(1 + x | g)}, \code{(x || g)} and \code{(1 | a/b)},
with R's families, \code{"nbreg"}, \code{"ologit"} or \code{"oprobit"}. The first such term has the effects
\code{U0}, \code{U1}, \dots{} with the variances \code{U0:sigma2}, or the covariance \code{U:Sigma}; the second
has \code{UU0}. They are among the draws, and \code{summary(fit, showreffects = TRUE)} shows them.
\code{predict()} draws those of new groups from their prior.

Coefficients have normal priors with a standard deviation of 100, and variances inverse gamma
(0.01, 0.01). Where that would dominate the data it is rescaled, and the printed model summary says
so. Standard deviations of random effects have half-t priors that are scaled to the data, with
uniform correlations. Parameters in which the likelihood levels off, such as \code{lnalpha}, have
narrower priors. \code{statapriors = TRUE} gives Stata's defaults exactly.
\code{weakprior = TRUE} gives the Cauchy priors of Gelman, Jakulin, Pittau and Su (2008).
It centres and scales the inputs before it forms terms such as \code{x * z} and \code{I(x^2)}.

The likelihood of \code{"qreg"} is only a working one, so the draws of its coefficients are adjusted
to the sandwich covariance of Yang, Wang and He (2016), with a margin for small samples.
\code{nosandwich = TRUE} leaves them as Stata does, and \code{sigma} fixes the scale.

\code{$table} is the table as printed, which may hold odds or hazard ratios. \code{summary()},
\code{coef()} and the draws are always of the coefficients.
}
\value{A \code{\link{mcmcbridge_fit}}.}
\examples{
fit <- bayes(am ~ mpg, mtcars, family = binomial(), weakprior = TRUE)
bayes(carb ~ hp, mtcars, family = "nbreg", irr = TRUE)
}
