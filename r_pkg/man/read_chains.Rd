\name{read_chains}
\alias{read_chains}
\alias{write_chains}
\title{Read and Write Saved Chains}
\description{
The file is the one that \code{saving()} writes in Stata. Parameters have Stata's names in it, such as \code{am:_cons}.
}
\usage{
read_chains(file)
write_chains(x, file, replace = FALSE)
}
\arguments{
  \item{file}{the name of a Stata simulation dataset, \code{.dta}.}
  \item{x}{a fit, or chains.}
  \item{replace}{whether to overwrite a file that exists.}
}
\value{
\code{read_chains} gives chains, for which see \link{mcmcbridge_fit}. \code{write_chains} gives the file's name, invisibly.
}
\examples{
fit <- bayesmh(am ~ mpg, data = mtcars, likelihood = "logit",
               prior = c("{am:}" = "normal(0, sd = 10)"), rseed = 1)
file <- write_chains(fit, tempfile())
summary(read_chains(file))
}
