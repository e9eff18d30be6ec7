\name{bayesgraph}
\alias{bayesgraph}
\alias{plot.mcmcbridge_chains}
\alias{bayesreport}
\title{Graphs of the Draws, and a Report}
\description{
\code{bayesgraph} gives a graph that is drawn with base graphics when it is printed, and \code{plot} draws it at once. \code{bayesreport} writes one HTML page with the model, the table and the diagnostics.
}
\usage{
bayesgraph(x, kind = "diagnostics", specs = NULL, ...)
\method{plot}{mcmcbridge_chains}(x, kind = "diagnostics", specs = NULL, ...)
bayesreport(x, file, ...)
}
\arguments{
  \item{x}{a fit, or chains.}
  \item{kind}{\code{"diagnostics"}, \code{"trace"}, \code{"ac"}, \code{"histogram"}, \code{"kdensity"}, \code{"cusum"}, \code{"matrix"}, \code{"rank"}, \code{"interval"}, \code{"prior"} or \code{"ppcheck"}.}
  \item{specs}{parameters and expressions, as for \code{\link{bayesstats_summary}}.}
  \item{file}{the name of the page.}
  \item{\dots}{for a graph: \code{skip}, \code{chains}, \code{lags}, \code{ci}, \code{show}, \code{clevel}, \code{hpd}; and \code{saving}, a .png, .svg or .pdf file for the engine to draw, with \code{replace}. For a report: \code{replace}, \code{title}, \code{clevel}, \code{hpd}.}
}
\value{
A result. That of a graph has \code{pages}, with every number that is plotted.
}
\examples{
fit <- bayesmh(am ~ mpg, data = mtcars, likelihood = "logit", nchains = 2, mcmcsize = 1000,
               prior = c("{am:}" = "normal(0, sd = 10)"), rseed = 1)
plot(fit, specs = "mpg")
bayesgraph(fit, "kdensity", c(odds = "exp({mpg})"))
bayesreport(fit, tempfile(fileext = ".html"))
}
