\name{read_chains}
\alias{read_chains}
\alias{write_chains}
\title{Move Chains between Programs}
\description{
Read the chains of Stata, coda, posterior, JAGS, BUGS, Stan or ArviZ, and write them for any of these. Values, chain and iteration numbers, the warm-up and the sampler's statistics travel with them. Whatever a format cannot hold gives a warning of class \code{mcmcbridge_loss}.
}
\usage{
read_chains(x, names = NULL, trust = FALSE, trim = FALSE, discard = 0)
write_chains(x, file, replace = FALSE, to = NULL)
}
\arguments{
  \item{x}{for \code{read_chains}, the names of files, which together hold the chains of one model; \code{"work.RData#fit"} chooses an object, and is needed for a plain table that may be data. Files that record different models or data are refused. For both, an object of class \code{mcmc}, \code{mcmc.list}, \code{draws}, \code{jagsUI}, \code{rjags}, \code{stanfit}, \code{stanreg} or \code{brmsfit}, a matrix, a list with a matrix for each chain, or an array of iterations by chains by parameters. For \code{write_chains}, also a fit or chains of this package.}
  \item{names}{of the parameters, in order. Files of Stata 14 have none.}
  \item{trust}{whether R may open a file that holds a fit of Stan. R can run code that is in such a file; no other reading does.}
  \item{trim}{whether to cut chains of different lengths to the shortest.}
  \item{discard}{how many draws to drop from the start of each chain, for a burn-in that is not marked. A marked warm-up, such as Stan's, is set apart without it.}
  \item{file}{the name to write. Without \code{to}, its suffix gives the format, and no suffix gives \code{.dta}.}
  \item{replace}{whether to overwrite a file that exists.}
  \item{to}{\code{"dta"}, \code{"dta-plain"}, \code{"mcmc.list"}, \code{"draws_df"}, \code{"draws_array"}, \code{"coda"}, \code{"stan-csv"}, \code{"netcdf"}, \code{"parquet"}, \code{"feather"} or \code{"csv"}.}
}
\details{
A fit's parameters have Stata's names in a file, such as \code{am:_cons}. In postestimation, other programs' names are given as they stand, and an array's name gives all of its elements.
}
\value{
\code{read_chains} gives chains, for which see \link{mcmcbridge_fit}. Where the source has them, \code{iterations} and each of \code{statistics} are matrices with a column for each chain, and \code{warmup} is an array like \code{draws}. \code{sources} names what was read.

The chains are judged as a fit is: by R-hat, effective sample sizes and any recorded divergences. If they fail, \code{converged} is \code{FALSE}, there is a warning of class \code{mcmcbridge_convergence}, and the reasons stand above every table.

\code{write_chains} gives, invisibly, the name that reads the chains again.
}
\examples{
fit <- bayesmh(am ~ mpg, data = mtcars, likelihood = "logit",
               prior = c("{am:}" = "normal(0, sd = 10)"), rseed = 1)
file <- write_chains(fit, tempfile(), to = "draws_df")
summary(read_chains(file))
}
