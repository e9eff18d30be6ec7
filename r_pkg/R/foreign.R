# The chains inside fits of Stan, as plain lists. The engine also loads this file by itself, to
# open a file that its user trusts, so it uses nothing else of the package.

# Slots are read as attributes, and classes as text, so that none of Stan's packages is needed.
plain_chains <- function(x) {
  inside <- c(stanreg = "stanfit", brmsfit = "fit")
  kind <- intersect(class(x), c("stanfit", names(inside)))[1]
  if (is.na(kind)) {
    return(x)
  }
  fit <- if (kind == "stanfit") x else .subset2(x, inside[[kind]])
  sim <- attr(fit, "sim")
  settings <- attr(fit, "stan_args")
  method <- if (length(settings)) settings[[1]]$method
  if (!length(sim$samples) || isTRUE(method %in% c("variational", "optim"))) {
    stop("This ", kind, " holds no MCMC draws", sprintf(" (method = %s)", method), ".")
  }
  names <- sub("^log-posterior$", "lp__", sim$fnames_oi)
  chains <- lapply(sim$samples, function(own) {
    draws <- stats::setNames(lapply(own, as.numeric), names)
    c(draws, lapply(attr(own, "sampler_params"), as.numeric))
  })
  ids <- unlist(lapply(settings, function(own) as.numeric(own$chain_id)))
  parts <- list(
    chains = chains,
    ids = if (length(ids) == length(chains)) ids else seq_along(chains),
    saved_warmup = rep_len(sim$warmup2, length(chains)),
    warmup = sim$warmup[1],
    thin = sim$thin[1],
    code = as.character(c(attr(attr(fit, "stanmodel"), "model_code"), stan_choices(x, kind))),
    data = stan_data(x, kind)
  )
  structure(parts, class = "mcmcbridge_stan")
}

# Many of rstanarm's models share one Stan program, which takes the link and the priors as data.
stan_choices <- function(x, kind) {
  if (kind == "stanreg") {
    unlist(c(Filter(is.character, as.list(.subset2(x, "family"))), .subset2(x, "prior.info")))
  }
}

# The numbers by which fits to different data are told apart. A bare stanfit keeps none.
stan_data <- function(x, kind) {
  columns <- switch(kind,
    stanreg = list(.subset2(x, "y")),
    brmsfit = as.list(.subset2(x, "data"))
  )
  as.numeric(unlist(Filter(is.numeric, lapply(columns, unclass)), use.names = FALSE))
}

chains_in_file <- function(file, name) {
  if (!nzchar(name)) {
    return(plain_chains(suppressWarnings(readRDS(file))))
  }
  suppressWarnings(load(file, workspace <- new.env()))
  plain_chains(workspace[[name]])
}
