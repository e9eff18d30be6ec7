# Random effects are among the draws, but not in the table.
as_table <- function(table, stored, labels) {
  places <- match(stored$names, table$rows, 0)
  values <- table$values[places, , drop = FALSE]
  as.data.frame(`dimnames<-`(values, list(labels[places > 0], table$columns)))
}

named_table <- function(x) as.data.frame(`dimnames<-`(x$values, list(x$rows, x$columns)))

as_chains <- function(reply) {
  labels <- reply$labels
  summary <- as_table(reply$table, reply$stored, labels)
  structure(
    list(
      draws = `dimnames<-`(reply$draws, list(iteration = NULL, chain = NULL, variable = labels)),
      summary = summary,
      covariance = if (length(reply$covariance)) {
        `dimnames<-`(reply$covariance, list(rownames(summary), rownames(summary)))
      },
      stored = reply$stored
    ),
    class = "mcmcbridge_chains"
  )
}

as_result <- function(reply, more = list(), signal = TRUE) {
  result <- c(reply[c("text", "notes", "cautions", "scalars", "macros")], more)
  if (signal) {
    warned <- if (!is.null(reply$draws)) reply$cautions
    for (note in reply$beside[!reply$beside %in% paste("note:", warned)]) {
      message(note)
    }
  }
  if (is.null(reply$draws)) {
    tables <- lapply(reply$tables, named_table)
    more <- if (length(tables)) list(table = tables[[1]], tables = tables)
    more <- c(more, if (length(reply$pages)) reply["pages"])
    return(structure(c(result, more), class = "mcmcbridge_result"))
  }
  for (caution in reply$cautions) {
    class <- if (caution %in% reply$verdict) "mcmcbridge_convergence" else "mcmcbridge_caution"
    warning(warningCondition(caution, class = class))
  }
  result$table <- named_table(reply$printed)
  result$roles <- reply$roles
  structure(
    c(unclass(as_chains(reply)), result, converged = !length(reply$verdict)),
    class = c("mcmcbridge_fit", "mcmcbridge_result", "mcmcbridge_chains")
  )
}

# The worker keeps nothing of a fit, so what it needs is sent again.
for_engine <- function(x) {
  if (!inherits(x, "mcmcbridge_chains")) {
    fail("A fit or chains of mcmcbridge are needed, not ", class(x)[1], ". See read_chains().")
  }
  c(x$stored, list(draws = unname(x$draws), labels = dimnames(x$draws)[[3]]))
}

print.mcmcbridge_result <- function(x, ...) {
  if (nzchar(x$text)) {
    cat(x$text, "\n", sep = "")
  }
  if (length(x$pages)) {
    draw_pages(x$pages)
  }
  invisible(x)
}

print.mcmcbridge_chains <- function(x, ...) {
  cat("Chains:", dim(x$draws)[2], "of", format(dim(x$draws)[1], big.mark = ","), "draws\n")
  print(with_cautions(x$summary, x$cautions), ...)
  invisible(x)
}

summary.mcmcbridge_chains <- function(object, specs = NULL, ...) {
  options <- list(...)
  if (!length(options) && is.null(specs)) {
    return(with_cautions(object$summary, object$cautions))
  }
  check_named(options)
  usual <- c(clevel = object$scalars$clevel, if (isTRUE(object$scalars$hpd == 1)) list(hpd = TRUE))
  options <- utils::modifyList(as.list(usual), options)
  result <- about_draws("bayesstats summary", object, specs, options)
  with_cautions(as.data.frame(result), result$cautions)
}

with_cautions <- function(table, cautions) {
  if (!length(cautions) || !is.data.frame(table)) {
    return(table)
  }
  structure(table, cautions = cautions, class = union("mcmcbridge_summary", class(table)))
}

`[.mcmcbridge_summary` <- function(x, ...) with_cautions(NextMethod(), attr(x, "cautions"))

print.mcmcbridge_summary <- function(x, ...) {
  cautions <- attr(x, "cautions")
  is_verdict <- grepl("^(This fit has|These chains have) not converged", cautions)
  writeLines(strwrap(sprintf("Warning: %s", cautions[is_verdict]), exdent = 9))
  NextMethod()
  writeLines(strwrap(sprintf("Note: %s", cautions[!is_verdict]), exdent = 6))
  invisible(x)
}

coef.mcmcbridge_chains <- function(object, ...) {
  stats::setNames(object$summary$mean, rownames(object$summary))
}

vcov.mcmcbridge_chains <- function(object, ...) {
  if (is.null(object$covariance)) {
    fail("There are too many parameters for a covariance matrix.")
  }
  object$covariance
}

confint.mcmcbridge_chains <- function(object, parm, level = 0.95, hpd = FALSE, ...) {
  limits <- as.matrix(summary(object, clevel = 100 * level, hpd = hpd, ...)[c("lower", "upper")])
  if (!hpd) {
    colnames(limits) <- paste(format(50 + c(-50, 50) * level, trim = TRUE), "%")
  }
  if (missing(parm)) limits else limits[parm, , drop = FALSE]
}

# R's defaults would give NULL or numeric(0), whose sum is 0.
refusal <- function(generic, remedy = NULL) {
  function(object, ...) fail(generic, "() is not supported.", remedy)
}

deviance.mcmcbridge_chains <- refusal("deviance", " bayesstats_ic() gives the DIC.")
df.residual.mcmcbridge_chains <- refusal("df.residual")
fitted.mcmcbridge_chains <- refusal("fitted", " predict() gives each row's mean outcome.")
residuals.mcmcbridge_chains <- refusal("residuals", " Subtract predict() from the outcome.")
sigma.mcmcbridge_chains <- refusal("sigma", " summary() takes the square root of a variance.")
weights.mcmcbridge_chains <- refusal("weights")

nobs.mcmcbridge_fit <- function(object, ...) as.integer(object$scalars$N)

update.mcmcbridge_fit <- function(object, ...) {
  if (is.null(object$call)) {
    fail("Only a fit from bayesmh() or bayes() can be updated.")
  }
  NextMethod()
}

as.array.mcmcbridge_chains <- function(x, ...) x$draws

as.matrix.mcmcbridge_chains <- function(x, ...) {
  matrix(x$draws, ncol = dim(x$draws)[3], dimnames = list(NULL, dimnames(x$draws)[[3]]))
}

as.data.frame.mcmcbridge_chains <- function(x, ...) as.data.frame(as.matrix(x), ...)

as.data.frame.mcmcbridge_result <- function(x, ...) {
  if (inherits(x, "mcmcbridge_chains")) {
    return(NextMethod())
  }
  if (any(grepl("_chain[0-9]+$", names(x$tables)))) do.call(rbind, x$tables) else x$table
}

# nolint start: object_name_linter, object_length_linter. These generics are other packages'.
as.mcmc.list.mcmcbridge_chains <- function(x, ...) {
  coda::mcmc.list(lapply(seq_len(dim(x$draws)[2]), function(chain) {
    draws <- matrix(
      x$draws[, chain, ],
      dim(x$draws)[1],
      dimnames = list(NULL, dimnames(x$draws)[[3]])
    )
    coda::mcmc(draws, start = x$stored$burnin + 1, thin = x$stored$thinning)
  }))
}

as.mcmc.mcmcbridge_chains <- function(x, ...) coda::as.mcmc(coda::as.mcmc.list(x))

as_draws.mcmcbridge_chains <- function(x, ...) posterior::as_draws_array(x$draws)
# nolint end
