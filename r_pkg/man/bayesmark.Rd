\name{bayesmark}
\alias{bayesmark}
\title{Fit a Capture-Recapture or Known-Fate Model}
\description{
Cormack-Jolly-Seber and known-fate models, with the Bayesian defaults of Program MARK. The result is
as that of \code{\link{bayesmh}}, with the real parameters among its draws.
}
\usage{
bayesmark(model, using = NULL, data = NULL, ..., history = NULL, timevar = NULL,
          hyper = NULL, correlate = NULL)
}
\arguments{
  \item{model}{\code{"cjs"} or \code{"knownfate"}.}
  \item{using}{The name of a MARK input file (.inp).}
  \item{data}{A data frame, in place of a file.}
  \item{\dots}{The models \code{phi} and \code{p}, or for known fates \code{s}: a formula such as
    \code{~ group * time + weight}, or text in Stata's syntax. Each is constant by default.
    For a file, \code{groups} and \code{covariates} name its columns. For a data frame,
    \code{groups} names the variable that holds the group, or \code{frequencies} the variables that
    hold counts, one for each group; a negative count is of animals that were not released.
    Also \code{intervals}, \code{standardize = TRUE}, \code{corrmatrix}, \code{percentiles},
    \code{prior}, and the options of \code{\link{bayesmh}} that say how to sample and report.}
  \item{history}{The name of the variable in \code{data} that holds the histories.}
  \item{timevar}{A named list of covariates of time, each with a value for every interval.
    \code{standardize} scales them too.}
  \item{hyper}{Sets of betas that share a normal hyperdistribution, a string for each:
    \code{"phi"}, \code{"{phi:time}, ar1"} or \code{"phi, mean(flood)"}.}
  \item{correlate}{Hyperdistributions whose betas are correlated in pairs: \code{"phi p"}.}
}
\details{
In a formula, \code{time} and \code{group} are factors, and \code{Time} is a trend that counts
occasions from 1. The largest term of factors takes the place of the intercept, as with MARK's
identity matrix: \code{~time} has one beta for each interval.

Read histories as text, as with \code{colClasses = c(ch = "character")}: a number loses its dots.

Each beta has a normal prior with a standard deviation of 1.75 on the logit scale. The mean of a
hyperdistribution has one of 100, its precision is gamma (0.001, 0.001), and a correlation is
uniform. Real parameters, such as \code{phi[male,2]}, are at the means of continuous covariates.
\code{method = "rwmh"} is MARK's random walk, with 4,000 iterations of tuning and 1,000 of burn-in.

\code{predict()} and predictive checks are not supported.
}
\value{A \code{\link{mcmcbridge_fit}}. Its summary has the mode and MARK's percentiles too.}
\examples{
birds <- data.frame(ch = c("111", "110", "101", "100", "011", "010"), n = c(12, 15, 4, 29, 21, 24))
fit <- bayesmark("cjs", data = birds, history = "ch", frequencies = "n", phi = ~time)
summary(fit, c(drop = "{phi[1]} - {phi[2]}"))
}
