\name{bayespredict}
\alias{bayespredict}
\alias{predict.mcmcbridge_fit}
\alias{bayesreps}
\alias{bayesstats_ppvalues}
\alias{bayesmargins}
\title{Predict, Replicate and Check Outcomes}
\description{
Expected values and summaries of simulated outcomes for each row; replicated data; posterior predictive p-values; and expected values, predicted values and first differences. After \code{llf()} or an evaluator they need your own simulator.
}
\usage{
bayespredict(x, newdata = NULL, summary = "mean", ...)
\method{predict}{mcmcbridge_fit}(object, newdata = NULL, summary = "mean", ...,
        re.form = NULL, interval = "none", level = 0.95, na.action = stats::na.pass)
bayesreps(x, nreps, newdata = NULL, ...)
bayesstats_ppvalues(x, statistics = NULL, newdata = NULL, ...)
bayesmargins(x, at = NULL, newdata = NULL, atmeans = FALSE, ...)
}
\arguments{
  \item{x, object}{a fit from \code{\link{bayesmh}} or \code{\link{bayes}}.}
  \item{newdata}{a data frame. By default, the rows of the fit.}
  \item{summary}{\code{"mean"}, for the posterior mean of the expected value; or \code{"median"},
    \code{"std"} or the interval \code{"cri"} of simulated outcomes, which with \code{mu = TRUE}
    are of the expected value too.}
  \item{re.form}{as in lme4: \code{NULL} for all random effects, \code{NA} or \code{~0} for none,
    or a formula such as \code{~(1 | g)} for some. The other functions take it among their dots.}
  \item{interval, level}{\code{"confidence"} for the credible interval of the expected value, or
    \code{"prediction"} for that of a new outcome; and its probability.}
  \item{na.action}{what to do with rows of \code{newdata} that have missing values.}
  \item{nreps}{how many replicates to give, each from a draw chosen at random.}
  \item{statistics}{names among \code{"mean"}, \code{"sum"}, \code{"variance"}, \code{"sd"}, \code{"min"}, \code{"max"}, \code{"median"}, \code{"skewness"}, \code{"kurtosis"} and \code{"zeros"}, or functions from the outcomes to one number. \code{"max({_resid})"} is that of the residuals.}
  \item{at}{a list of values for regressors. Every combination is a setting.}
  \item{\dots}{\code{rseed}; \code{simulate} and \code{expected}, which are text such as \code{"rpoisson(exp({y:}))"} and \code{"exp({y:})"}, or functions that take what the evaluator takes and return a value for each row; \code{observed}, the outcomes of an evaluator that has no formula; \code{outcome}, to choose among several, and \code{category}, for one level of a categorical outcome; \code{clevel} and \code{hpd} for intervals. For margins: \code{difference} from the first setting; \code{predicted} for simulated outcomes.}
  \item{atmeans}{whether to hold variables at their means, and factor levels at their shares, rather than to average over the rows.}
}
\value{
A mean has no simulation noise. For a new group it is averaged over the prior of the group's
effects, and for an ordered or multinomial outcome there is a column for each level's probability.
It is \code{Inf} where it diverges, and \code{NA} where it does not exist or the data cannot
estimate it, as in an empty cell; a message gives the reason. After \code{na.action = na.exclude},
the rows that the fit left out are \code{NA}.

A binomial outcome is the number of successes, so new data must give the trials. \code{bayespredict} and \code{bayesreps} give a data frame with a line for each row, and \code{predict} a vector where that has one column, and a matrix of probabilities or of \code{fit}, \code{lwr} and \code{upr}. The others give a result that prints as in Stata, whose \code{table} is a data frame.
}
\examples{
fit <- bayesmh(carb ~ wt + factor(am), data = mtcars, likelihood = "poisson", mcmcsize = 2000,
               prior = c("{carb:}" = "normal(0, sd = 10)"), rseed = 1)
bayespredict(fit, data.frame(wt = 2:3, am = 1), "cri")
predict(fit, data.frame(wt = 2:3, am = 1), interval = "confidence")
head(bayesreps(fit, 3))
bayesstats_ppvalues(fit, list("variance", ones = function(y) mean(y == 1)))
bayesmargins(fit, at = list(am = 0:1), difference = TRUE)
}
