# Those on the left of a fit's formulas, or on the right.
variables_of <- function(fit, is_response) {
  side <- function(x) {
    if (!is_response) {
      x[[length(x)]]
    } else if (length(x) == 3) {
      x[[2]]
    }
  }
  unique(unlist(lapply(lapply(fit$like$formulas, side), all.vars)))
}

check_newdata <- function(data) {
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
  check_newdata(data)
  outcomes <- setdiff(variables_of(fit, TRUE), variables_of(fit, FALSE))
  lacking <- setdiff(intersect(outcomes, names(like$data)), names(data))
  if (is.null(fit$setup$model$trials) && length(lacking)) {
    data[lacking] <- like$data[rep(1, nrow(data)), lacking, drop = FALSE]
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
  for (i in seq_along(like$formulas)) {
    if (length(like$formulas[[i]]) == 3 && any(all.vars(like$formulas[[i]][[2]]) %in% lacking)) {
      model$equations[[i]]$response[] <- NA
      model$responses[] <- if (i == 1) {
        lapply(model$responses, replace, TRUE, NA)
      } else {
        model$responses
      }
    }
  }
  list(model = model)
}

model_for <- function(fit, data) {
  data[] <- lapply(data, `attr<-`, "contrasts", NULL)
  call <- fit$call[names(fit$call) != "subset"]
  call$na.action <- quote(stats::na.pass)
  like <- fit$like
  envir <- environment(like$formulas[[1]])
  formula_model(like$formulas, call, data, like$options, like$contrasts, envir, like)$model
}

# A term such as I(x - mean(x)) would be worked out anew, and mean something else.
check_rows_apart <- function(fit, data) {
  columns <- function(model) do.call(cbind, lapply(model$equations, `[[`, "matrix"))
  fitted <- columns(fit$setup$model)
  both <- tryCatch(
    columns(model_for(fit, rbind(fit$like$data, data[names(fit$like$data)]))),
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
  regressors <- setdiff(variables_of(fit, FALSE), c(in_factors, fit$like$groups))
  used <- stats::complete.cases(data[intersect(variables_of(fit, FALSE), names(data))])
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
    fail("A fit of bayesmh() or bayes() is needed, not ", class(x)[1], ".")
  }
  setup <- if (is.null(newdata)) x$setup else laid_out_like(x, newdata)
  given <- list(command = command, main = main, chains = for_engine(x), setup = setup)
  simulators <- Filter(is.function, options[intersect(c("simulate", "expected"), names(options))])
  own <- list(statistics = names(statistics), simulators = names(simulators))
  own["observed"] <- list(if (!is.null(options$observed)) as.numeric(options$observed))
  options <- options[setdiff(names(options), c(names(simulators), "observed"))]
  given <- c(given, more, own, list(options = plain_options(options)))
  job <- new_job()
  job$statistics <- statistics
  job$evaluators <- lapply(unname(simulators), as_simulator, x, newdata, !is.null(more$settings))
  as_result(request("outcomes", given, job))
}

# It is called as the evaluator was, with those of the evaluator's arguments that it names.
as_simulator <- function(fun, fit, newdata, has_settings) {
  data <- Find(Negate(is.null), list(newdata, fit$evaluator$data, fit$like$data, fit$setup$data))
  if (has_settings && any(formals_of(fun) %in% c("data", names(data)))) {
    fail("With at, a simulator must work from the predictors and parameters, not from the data.")
  }
  arguments <- as.list(fit$evaluator$arguments)
  is_read <- !is.null(fit$formula) || "data" %in% formals_of(fun)
  list(
    fun = fun,
    arguments = arguments[intersect(names(arguments), formals_of(fun))],
    data = if (is_read) data,
    names = fit$evaluator$names
  )
}

new_variables <- function(result, x, newdata) {
  rows <- rownames(if (is.null(newdata)) x$like$data else newdata)
  if (length(rows) == nrow(result$table)) `rownames<-`(result$table, rows) else result$table
}

bayespredict <- function(x, newdata = NULL, summary = "mean", ...) {
  summary <- match.arg(summary, c("mean", "median", "std", "cri"))
  if (inherits(x, "mcmcbridge_bart")) {
    found <- predict(x, newdata, summary, ...)
    return(if (is.data.frame(found)) found else stats::setNames(data.frame(found), summary))
  }
  names <- if (summary == "cri") c("lower", "upper") else summary
  options <- c(stats::setNames(list(TRUE), summary), list(...))
  main <- paste0("_new_", names, collapse = " ")
  table <- new_variables(about_outcomes("bayespredict", x, newdata, main, options), x, newdata)
  stats::setNames(table, sub("^_new_", "", names(table)))
}

predict.mcmcbridge_fit <- function(object, newdata = NULL, ...) {
  if ("re.form" %in% ...names()) {
    fail("re.form is not supported. For the population, give newdata a group that is new.")
  }
  if ("type" %in% ...names()) {
    fail(
      "type is not supported. Predictions are always of the outcome itself: ",
      "a probability if it is binary, and a number of successes if it is binomial."
    )
  }
  for (name in intersect(c("interval", "se.fit"), ...names())) {
    fail(name, " is not supported. For intervals give summary = \"cri\", or see ?bayesmargins.")
  }
  table <- bayespredict(object, newdata, ...)
  if (ncol(table) > 1) table else stats::setNames(table[[1]], rownames(table))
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
  if (isTRUE(atmeans) && !is.null(x$like)) {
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
  check_newdata(data)
  unknown <- setdiff(names(at), setdiff(names(x$like$data), variables_of(x, TRUE)))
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
