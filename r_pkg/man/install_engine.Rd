\name{install_engine}
\alias{install_engine}
\alias{engine_path}
\title{Find or Install the Engine}
\description{
\code{install_engine} puts the engine in an environment of its own, under \code{tools::R_user_dir("mcmcbridge")}.

The engine is looked for in the environment variable \code{MCMCBRIDGE_ENGINE}; where \code{mcmcbridge install r} recorded it; in that environment; in the checkout's \code{.venv}; and on the PATH.
}
\usage{
install_engine(source = NULL, python = NULL)
engine_path()
}
\arguments{
  \item{source}{anything that pip installs the engine from: a checkout, a wheel or a git URL. By default, the checkout that this package was installed from.}
  \item{python}{a Python of version 3.11 or later. By default, the one on the PATH.}
}
\value{
The path of the \code{mcmcbridge} command.
}
\examples{
engine_path()

# A failure names the Python that was tried
try(install_engine("path/to/mcmcbridge", python = "no-such-python"))
}
