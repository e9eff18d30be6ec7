\name{bayes_extend}
\alias{bayes_extend}
\title{Continue a Fit}
\description{
  Adds draws to a fit, from the last state of its chains and with no new burn-in. The result is
  the fit that one longer run would have given.
}
\usage{
bayes_extend(x, draws = NULL, ..., data = NULL, cores = 1)
}
\arguments{
  \item{x}{a fit, or one that was saved and then read by \code{\link{read_chains}}.}
  \item{draws}{how many to add to each chain.}
  \item{...}{\code{until}, \code{checkpoint}, \code{scheduler}, \code{saving}, and the options that
    say what to show.}
  \item{data}{the data of a fit that was read from a file.}
  \item{cores}{R processes for an evaluator that is called back.}
}
\section{Long runs}{
  \code{\link{bayesmh}} and \code{\link{bayes}} take these options too.
  \describe{
    \item{\code{until = list(rhat = 1.01, ess = 1000, maxtime = 600, maxsize = 1e6)}}{goes on until
      the targets hold, or a limit in seconds or draws is reached. \code{fit$macros$stopped} says
      which.}
    \item{\code{checkpoint = "run.ckpt"}}{saves the run as it goes. The same call carries on from
      there.}
    \item{\code{scheduler = "tcp://host:8786"}}{runs the chains, groups or an evaluator's batches on
      a Dask cluster.}
    \item{\code{over = "g"}}{fits the model in each group of \code{g}. A continued fit keeps its own.}
  }
  An interrupt returns the draws so far, with a warning. A second gives the run up.
}
\value{A fit, as from \code{\link{bayesmh}}.}
\examples{
fit <- bayes(am ~ wt, mtcars, binomial(), mcmcsize = 500, rseed = 1)
bayes_extend(fit, until = list(ess = 1000))
}
