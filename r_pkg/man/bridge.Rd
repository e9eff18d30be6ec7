\name{bridge}
\alias{bridge}
\alias{bridge_use}
\alias{bridge_do}
\alias{bridge_estimates}
\alias{tsset}
\alias{xtset}
\alias{fvset}
\alias{stset}
\title{Run Any Command of the Engine}
\description{
The engine keeps its data and results for as long as the R session lasts. A model in Stata's syntax, given to \code{\link{bayesmh}} with no data, uses those data.
}
\usage{
bridge(command, data = NULL, fit = NULL)
bridge_use(data)
bridge_do(file, ...)
bridge_estimates(action, name = "", fit = NULL, replace = FALSE)
tsset(time, panel = NULL, delta = 1)
xtset(panel, time = NULL, delta = 1)
fvset(variables, base)
stset(time, failure = NULL, enter = NULL, origin = NULL, scale = NULL)
}
\arguments{
  \item{command}{one command, as it would be typed in Stata.}
  \item{data}{a data frame, which becomes the engine's data. \code{bridge_use} also takes a file's name. A dot in a name becomes an underscore.}
  \item{fit}{a fit, which becomes the active one. Otherwise that is the last.}
  \item{file, \dots}{a Bayesian do-file, and its arguments.}
  \item{action, name, replace}{\code{"store"}, \code{"restore"}, \code{"save"}, \code{"use"}, \code{"dir"}, \code{"drop"} or \code{"clear"}; a name or a file; and whether to overwrite it.}
  \item{time, panel, delta}{the names of the time and panel variables, and the length of a period.}
  \item{variables, base}{names of factor variables, and their base level: a number, \code{"first"}, \code{"last"}, \code{"frequent"} or \code{"none"}.}
  \item{failure, enter, origin, scale}{as in Stata's \code{stset}.}
}
\value{
A fit, if the command shows one; otherwise a list of its \code{text}, \code{notes}, \code{scalars} and \code{macros}. \code{bridge_do} gives a list of these.
}
\examples{
bridge_use(data.frame(year = 1875:1972, level = c(LakeHuron), lake = 1))
xtset("lake", "year")
tsset("year")
fvset("lake", "none")
stset("year", origin = 1874)
bridge("bayesmh level L.level, likelihood(normal(.5)) prior({level:}, flat) rseed(1)")
bridge_estimates("store", "first")
bridge("bayesmh, hpd nomodelsummary noheader")

writeLines(c("set obs 3", "generate x = _n", "summarize x"), job <- tempfile(fileext = ".do"))
bridge_do(job)
}
