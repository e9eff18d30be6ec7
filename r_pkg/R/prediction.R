check_newdata <- function(fit, data) {
  if (!inherits(fit$formula, "formula")) {
    fail("newdata and at are not supported with several formulas.")
  }
  if (!is.data.frame(data)) {
    fail("newdata must be a data frame, not ", class(data)[1], ".")
  }
}

# New data are laid out as the fit's were, with its levels, contrasts and bases such as poly().
laid_out_like <- function(fit, data) {
  like <- fit$like
  if (is.null(like)) {
    return(list(model = "", data = plain_frame(data)))
  }
  check_newdata(fit, data)
  lacking <- setdiff(intersect(all.vars(fit$formula[[2]]), names(like$data)), names(data))
  if (is.null(fit$setup$model$trials) && length(lacking)) {
    data[lacking] <- like$data[rep(1, nrow(data)), lacking, drop = FALSE]
    like$has_outcome <- FALSE
  }
  for (name in setdiff(names(like$data), names(data))) {
    fail("newdata has no variable ", name, ".")
  }
  for (name in names(like$data)[vapply(like$data, is.numeric, NA)]) {
    if (!is.numeric(data[[name]]) && !all(is.na(data[[name]]))) {
      fail(name, " was numeric when the model was fitted.")
    }
  }
  model <- model_for(fit, data)
  check_rows_apart(fit, data)
  if (isFALSE(like$has_outcome)) {
    model$equations[[1]]$response[] <- NA
  }
  list(model = model)
}

model_for <- function(fit, data) {
  data[] <- lapply(data, `attr<-`, "contrasts", NULL)
  call <- fit$call[names(fit$call) != "subset"]
  call$na.action <- quote(stats::na.pass)
  like <- fit$like
  envir <- environment(fit$formula)
  formula_model(list(fit$formula), call, data, like$options, like$contrasts, envir, like)$model
}

# A term such as I(x - mean(x)) would be worked out anew, and mean something else.
check_rows_apart <- function(fit, data) {
  fitted <- fit$setup$model$equations[[1]]$matrix
  both <- tryCatch(
    model_for(fit, rbind(fit$like$data, data[names(fit$like$data)]))$equations[[1]]$matrix,
    error = function(e) NULL
  )
  is_whole <- NROW(both) == nrow(fitted) + nrow(data)
  if (!is_whole || !isTRUE(all.equal(both[seq_len(nrow(fitted)), , drop = FALSE], fitted))) {
    fail(
      "The formula cannot be used on other data: a term reads other rows, as mean(x) does, or ",
      "a variable from outside data =. Make it a column first, or use scale()."
    )
  }
}

# Variables, not the columns made of them: the mean of x^2 is not the square of the mean.
at_means <- function(fit, data) {
  in_factors <- unlist(lapply(names(fit$like$levels), function(x) c(x, all.vars(parse_or_null(x)))))
  regressors <- setdiff(all.vars(fit$formula[[3]]), in_factors)
  used <- stats::complete.cases(data[intersect(all.vars(fit$formula[[3]]), names(data))])
  for (name in intersect(regressors, names(data))) {
    if (is.numeric(data[[name]]) && is.null(dim(data[[name]]))) {
      data[[name]][used] <- mean(data[[name]][used])
    }
  }
  data
}

parse_or_null <- function(text) tryCatch(str2lang(text), error = function(e) NULL)

about_outcomes <- function(command, x, newdata, main, options, more = list(), statistics = NULL) {
  check_named(options)
  if (!inherits(x, "mcmcbridge_fit")) {
    fail("A fit of bayesmh() is needed, not ", class(x)[1], ".")
  }
  setup <- if (is.null(newdata)) x$setup else laid_out_like(x, newdata)
  given <- list(command = command, main = main, chains = for_engine(x), setup = setup)
  given <- c(given, more, list(options = plain_options(options), statistics = names(statistics)))
  job <- new_job()
  job$statistics <- statistics
  as_result(request("outcomes", given, job))
}

new_variables <- function(result, x, newdata) {
  rows <- rownames(if (is.null(newdata)) x$like$data else newdata)
  if (length(rows) == nrow(result$table)) `rownames<-`(result$table, rows) else result$table
}

bayespredict <- function(x, newdata = NULL, summary = "mean", ...) {
  summary <- match.arg(summary, c("mean", "median", "std", "cri"))
  names <- if (summary == "cri") c("lower", "upper") else summary
  options <- c(stats::setNames(list(TRUE), summary), list(...))
  main <- paste0("_new_", names, collapse = " ")
  table <- new_variables(about_outcomes("bayespredict", x, newdata, main, options), x, newdata)
  stats::setNames(table, sub("^_new_", "", names(table)))
}

bayesreps <- function(x, nreps, newdata = NULL, ...) {
  result <- about_outcomes("bayesreps", x, newdata, "_rep*", list(nreps = nreps, ...))
  stats::setNames(new_variables(result, x, newdata), paste0("rep", seq_len(nreps)))
}

bayesstats_ppvalues <- function(x, statistics = NULL, newdata = NULL, ...) {
  statistics <- as.list(c(statistics))
  labels <- if (is.null(names(statistics))) character(length(statistics)) else names(statistics)
  is_own <- vapply(statistics, is.function, NA)
  labels <- ifelse(is_own & labels == "", paste0("T", seq_along(labels)), labels)
  labels <- gsub("[^[:alnum:]_]", "_", labels)
  own <- stats::setNames(statistics[is_own], labels[is_own])
  statistics[is_own] <- labels[is_own]
  texts <- sub("^@?", "@", as.character(statistics))
  main <- paste(
    sprintf("(%s%s)", ifelse(labels == "", "", paste0(labels, ":")), texts),
    collapse = " "
  )
  about_outcomes("bayesstats ppvalues", x, newdata, main, list(...), statistics = own)
}

bayesmargins <- function(x, at = NULL, newdata = NULL, atmeans = FALSE, ...) {
  options <- list(atmeans = atmeans, ...)
  if (isTRUE(atmeans) && inherits(x$formula, "formula")) {
    newdata <- at_means(x, if (is.null(newdata)) x$like$data else newdata)
  }
  if (is.null(x$like) || is.null(at)) {
    return(about_outcomes(
      "bayesmargins",
      x,
      newdata,
      "",
      c(options, if (!is.null(at)) list(at = as.list(at)))
    ))
  }
  data <- if (is.null(newdata)) x$like$data else newdata
  check_newdata(x, data)
  unknown <- setdiff(names(at), setdiff(names(x$like$data), all.vars(x$formula[[2]])))
  if (is.null(names(at)) || length(unknown) || anyNA(unlist(at))) {
    fail("at must be a list with values for regressors among the fit's data =. ", toString(unknown))
  }
  grid <- rev(expand.grid(rev(as.list(at)), stringsAsFactors = FALSE))
  settings <- lapply(seq_len(nrow(grid)), function(row) {
    data[names(grid)] <- grid[rep(row, nrow(data)), , drop = FALSE]
    laid_out_like(x, data)
  })
  names(settings) <- do.call(
    paste,
    c(Map(paste, names(grid), "=", grid, USE.NAMES = FALSE), sep = ", ")
  )
  about_outcomes("bayesmargins", x, data, "", options, list(settings = settings))
}
