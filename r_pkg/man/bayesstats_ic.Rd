\name{bayesstats_ic}
\alias{bayesstats_ic}
\alias{bayestest_model}
\alias{bayesstats_loo}
\alias{bayesstats_waic}
\title{Compare Models}
\description{
DIC and Bayes factors; posterior model probabilities; leave-one-out cross-validation by Pareto-smoothed importance sampling; and WAIC. Fits to different rows or outcomes are refused.
}
\usage{
bayesstats_ic(...)
bayestest_model(...)
bayesstats_loo(...)
bayesstats_waic(...)
}
\arguments{
  \item{\dots}{fits, which may be named, and options. For \code{bayesstats_ic}: \code{basemodel}, \code{bayesfactor}, \code{diconly}, \code{marglmethod}. For \code{bayestest_model}: \code{prior}, \code{marglmethod}. For the others: \code{pointwise}.}
}
\details{
A Bayes factor that rests on an improper prior which the models do not share is missing, and a note says why. For several fits, LOO and WAIC add the differences, with standard errors, and stacking weights. An evaluator must give a value for each row, or if it is translated their sum.
}
\value{
A result that prints as in Stata. Its \code{table} is a data frame with a row for each fit, and \code{tables} also has any pointwise values.
}
\examples{
small <- bayesmh(mpg ~ wt, data = mtcars, likelihood = "normal({var})", rseed = 1,
                 prior = c("{mpg:}" = "normal(0, sd = 30)", var = "jeffreys"))
large <- update(small, . ~ . + hp)
bayesstats_ic(small, large)
bayestest_model(small, large, prior = c(0.9, 0.1))
bayesstats_loo(small, large)
bayesstats_waic(large)$scalars$waic
}
