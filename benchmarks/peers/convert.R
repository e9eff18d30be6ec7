# The usual routes between formats in R. Usage: convert.R FROM TO FOLDER, beside the files called x.
# Nothing is compressed, since mcmcbridge does not compress, and R's default would take far longer.
arguments <- commandArgs(TRUE)
into <- function(name) file.path(arguments[3], name)
keep <- function(x) saveRDS(x, into("x.rds"), compress = FALSE)

from_stata <- function() {
  saved <- haven::read_dta("x.dta")
  draws <- as.matrix(saved[grep("^eq", names(saved))])
  rows <- rep(seq_len(nrow(saved)), saved$`_frequency`)
  chains <- lapply(split(rows, saved$`_chain`[rows]), function(own) coda::mcmc(draws[own, ]))
  keep(coda::mcmc.list(unname(chains)))
}

to_stata <- function() {
  loadNamespace("coda")
  saved <- as.data.frame(as.matrix(readRDS("x.rds"), iters = TRUE, chains = TRUE))
  names(saved) <- c("_chain", "_index", paste0("eq0_p", seq_len(ncol(saved) - 2)))
  haven::write_dta(saved, into("x.dta"))
}

from_coda <- function() {
  files <- Sys.glob("xchain*.txt")
  keep(coda::mcmc.list(lapply(files, coda::read.coda, "xindex.txt", quiet = TRUE)))
}

to_coda <- function() {
  chains <- readRDS("x.rds")
  for (k in seq_along(chains)) {
    lines <- data.frame(seq_len(nrow(chains[[k]])), as.vector(unclass(chains[[k]])))
    write.table(lines, into(paste0(k, ".txt")), row.names = FALSE, col.names = FALSE)
  }
}

to_stan <- function() {
  draws <- as.data.frame(readRDS("x.rds"))
  for (k in unique(draws$.chain)) {
    write.table(draws[draws$.chain == k, ], into(paste0(k, ".csv")), sep = ",", row.names = FALSE)
  }
}

routes <- list(
  "dta mcmc.list" = from_stata,
  "mcmc.list dta" = to_stata,
  "coda mcmc.list" = from_coda,
  "mcmc.list coda" = to_coda,
  "draws_df stan-csv" = to_stan,
  "mcmc.list draws_array" = function() keep(posterior::as_draws_array(readRDS("x.rds"))),
  "draws_array csv" = function() {
    write.csv(posterior::as_draws_df(readRDS("x.rds")), into("x.csv"), row.names = FALSE)
  },
  "csv draws_df" = function() {
    keep(posterior::as_draws_df(read.csv("x.csv", check.names = FALSE, colClasses = "numeric")))
  }
)
invisible(routes[[paste(arguments[1:2], collapse = " ")]]())
