check_named <- function(options) {
  if (length(options) && (is.null(names(options)) || any(names(options) == ""))) {
    fail("Every option needs its name.")
  }
}

about_draws <- function(command, x, specs, options) {
  check_named(options)
  if (!is.null(specs) && (!is.character(specs) || anyNA(specs))) {
    fail("Name parameters and expressions in text, such as c(odds = \"exp({x})\").")
  }
  chains <- for_engine(x)
  if (is.null(specs)) {
    specs <- rownames(x$summary)
  }
  specs <- stats::setNames(enc2utf8(specs), names(specs))
  given <- list(command = command, chains = chains, specs = specs, options = plain_options(options))
  job <- new_job()
  if (command == "bayesgraph prior") {
    given$setup <- x$setup
    job$evaluators <- list(x$evaluator)
  }
  as_result(request("afterwards", given, job))
}

# Fits are named by their arguments, and whatever is no fit is an option.
about_fits <- function(command, call, given, needs_data = FALSE) {
  names <- if (is.null(names(given))) character(length(given)) else names(given)
  is_fit <- names == "" | vapply(given, inherits, NA, "mcmcbridge_chains")
  if (!any(is_fit)) {
    fail("A fit is needed.")
  }
  written <- vapply(as.list(call)[-1], function(x) if (is.name(x)) as.character(x) else "", "")
  usual <- ifelse(grepl("^[[:alpha:]]", written), written, paste0("model", seq_along(given)))
  names <- ifelse(names == "", usual, names)
  if (anyDuplicated(names)) {
    fail("Two fits or options are named ", names[anyDuplicated(names)], ".")
  }
  fits <- lapply(given[is_fit], function(x) c(for_engine(x), if (needs_data) x["setup"]))
  fits <- stats::setNames(fits, enc2utf8(names[is_fit]))
  options <- plain_options(given[!is_fit])
  job <- new_job()
  job$evaluators <- lapply(given[is_fit], `[[`, "evaluator")
  as_result(request("afterwards", list(command = command, fits = fits, options = options), job))
}

bayesstats_summary <- function(x, specs = NULL, ...) {
  about_draws("bayesstats summary", x, specs, list(...))
}

bayesstats_ess <- function(x, specs = NULL, ...) about_draws("bayesstats ess", x, specs, list(...))

bayesstats_grubin <- function(x, specs = NULL, ...) {
  about_draws("bayesstats grubin", x, specs, list(...))
}

bayesstats_geweke <- function(x, specs = NULL, ...) {
  about_draws("bayesstats geweke", x, specs, list(...))
}

bayestest_interval <- function(x, specs, lower = NULL, upper = NULL, inclusive = FALSE, ...) {
  if (length(specs) > 1 && length(c(lower, upper))) {
    fail("lower and upper go with one subject. For several, write c(\"{a} > 0\", \"{b} < 1\").")
  }
  limits <- list(lower = lower, upper = upper, inclusive = inclusive)
  about_draws("bayestest interval", x, specs, c(limits, list(...)))
}

bayesstats_ic <- function(...) about_fits("bayesstats ic", match.call(), list(...))

bayestest_model <- function(...) about_fits("bayestest model", match.call(), list(...))

bayesstats_loo <- function(...) about_fits("bayesstats loo", match.call(), list(...), TRUE)

bayesstats_waic <- function(...) about_fits("bayesstats waic", match.call(), list(...), TRUE)
