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

# A model matrix holds a date in days, a time in seconds and a duration in its own units, so each
# takes the type that it had in the fit.
as_fitted_time <- function(x, fitted) {
  zone <- c(attr(if (inherits(x, "POSIXt")) x else fitted, "tzone"), "")[1]
  if (inherits(x, "difftime") && inherits(fitted, "difftime")) {
    `units<-`(x, units(fitted))
  } else if (inherits(x, "Date") && inherits(fitted, "POSIXt")) {
    as.POSIXct(format(x), zone)
  } else if (inherits(x, "POSIXt") && inherits(fitted, "Date")) {
    clock <- as.POSIXlt(x, zone)
    as.Date(clock) + (clock$hour + clock$min / 60 + clock$sec / 3600) / 24
  } else {
    x
  }
}

type_of <- function(x) {
  types <- c(
    "a date" = inherits(x, "Date"),
    "a time" = inherits(x, "POSIXt"),
    "a duration" = inherits(x, "difftime"),
    "a factor or text" = is.factor(x) || is.character(x),
    logical = is.logical(x),
    numeric = is.numeric(x)
  )
  c(names(which(types)), class(x))[1]
}

with_fitted_types <- function(data, fitted) {
  for (name in names(fitted)) {
    x <- as_fitted_time(data[[name]], fitted[[name]])
    if (is.logical(x) && all(is.na(x)) && is.null(dim(fitted[[name]]))) {
      x <- fitted[[name]][rep(NA_integer_, length(x))]
    }
    if (type_of(x) != type_of(fitted[[name]])) {
      fail(name, " was ", type_of(fitted[[name]]), " in the fit, but is ", type_of(x), " here.")
    }
    data[[name]] <- x
  }
  data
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
  data <- with_fitted_types(data, like$data[setdiff(names(like$data), c(outcomes, like$groups))])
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
  is_same <- function(j) is_whole && isTRUE(all.equal(both[seq_len(nrow(fitted)), j], fitted[, j]))
  changed <- !vapply(seq_len(ncol(fitted)), is_same, NA)
  if (!is_whole || any(changed)) {
    terms <- unlist(lapply(fit$setup$model$equations, `[[`, "terms"))
    read <- c(fit$like$formulas, fit$call$weights, fit$call$offset)
    refuse_other_data(if (is_whole) unique(terms[changed]), read, fit$like$data)
  }
}

refuse_other_data <- function(terms, formulas, data) {
  outside <- setdiff(unlist(lapply(c(formulas), all.vars)), names(data))
  cause <- if (length(terms)) {
    paste(toString(terms), "reads other rows, as mean(x) does")
  } else if (length(outside)) {
    paste(toString(outside), "is from outside data =")
  } else {
    "a term reads other rows, as mean(x) does"
  }
  fail("The formula cannot be used on other data: ", cause, ". Make it a column, or use scale().")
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

# Turns re.form into the engine's options. As in lme4, new data need not have the variables of the
# effects that are left out.
with_chosen_effects <- function(fit, newdata, options) {
  re_form <- if (isFALSE(options$reffects)) NA else options$re.form
  options$re.form <- NULL
  if (is.null(re_form)) {
    if (is.character(options$reffects)) options$reffects <- paste(options$reffects, collapse = " ")
    return(list(newdata = newdata, options = options))
  }
  if (is.character(options$reffects) || isTRUE(options$noreffects)) {
    fail("re.form cannot be combined with reffects or noreffects.")
  }
  chosen <- chosen_effects(fit, as_formula(re_form, baseenv()))
  options$reffects <- if (length(chosen$names)) paste(chosen$names, collapse = " ")
  options$noreffects <- !length(chosen$names)
  if (is.data.frame(newdata)) {
    unread <- intersect(chosen$unread, names(fit$like$data))
    newdata[unread] <- fit$like$data[rep(1, nrow(newdata)), unread, drop = FALSE]
  }
  list(newdata = newdata, options = options)
}

about_outcomes <- function(command, x, newdata, main, options, more = list(), statistics = NULL) {
  check_named(options)
  if (!inherits(x, "mcmcbridge_fit")) {
    fail("A fit of bayesmh() or bayes() is needed, not ", class(x)[1], ".")
  }
  chosen <- with_chosen_effects(x, newdata, options)
  newdata <- chosen$newdata
  options <- chosen$options
  setup <- if (is.null(newdata)) x$setup else laid_out_like(x, newdata)
  given <- list(command = command, main = main, chains = for_engine(x), setup = setup)
  # A stored fit may not record what its omitted columns were collinear with. Its data show it.
  if (!is.null(newdata) && !all(x$stored$layout %in% x$stored$names)) {
    given$fitted <- x$setup
  }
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
  table <- result$table
  table[is.na(table)] <- NA
  rows <- rownames(if (is.null(newdata)) x$like$data else newdata)
  if (length(rows) == nrow(table)) {
    rownames(table) <- rows
  }
  if (is.null(newdata) && inherits(x$na.action, "exclude")) with_excluded_rows(table, x) else table
}

# Under na.exclude every row of the data keeps its place. So does one whose weight is 0.
with_excluded_rows <- function(table, fit) {
  values <- as.matrix(table)
  if (length(has_weight <- fit$like$has_weight)) {
    values <- values[replace(cumsum(has_weight), !has_weight, NA), , drop = FALSE]
    rownames(values) <- names(has_weight)
  }
  as.data.frame(stats::napredict(fit$na.action, values))
}

bayespredict <- function(x, newdata = NULL, summary = "mean", ...) {
  summary <- match.arg(summary, c("mean", "median", "std", "cri"))
  if (inherits(x, "mcmcbridge_bart")) {
    found <- predict(x, newdata, summary, ...)
    return(if (is.data.frame(found)) found else stats::setNames(data.frame(found), summary))
  }
  names <- if (summary == "cri") c("lower", "upper") else summary
  options <- c(stats::setNames(list(TRUE), summary), list(...))
  if (is.character(options$category) || is.factor(options$category)) {
    options <- with_level(options, "category")
  }
  main <- paste0("_new_", names, collapse = " ")
  table <- new_variables(about_outcomes("bayespredict", x, newdata, main, options), x, newdata)
  stats::setNames(table, sub("^_new_", "", names(table)))
}

# nolint start: object_name_linter. These arguments are lme4's.
predict.mcmcbridge_fit <- function(
  object,
  newdata = NULL,
  summary = "mean",
  ...,
  re.form = NULL,
  interval = "none",
  level = 0.95,
  na.action = stats::na.pass
) {
  # nolint end
  summary <- match.arg(summary, c("mean", "median", "std", "cri"))
  interval <- match.arg(interval, c("none", "confidence", "prediction"))
  options <- check_predict_options(object, list(...))
  if (interval == "none" && !missing(level)) {
    fail("level goes with interval. With summary = \"cri\", give clevel.")
  }
  if (interval != "none" && summary != "mean") {
    fail("summary and interval cannot be combined.")
  }
  if (!is.null(newdata) && !missing(na.action)) {
    check_newdata(newdata)
    read <- setdiff(variables_of(object, FALSE), if (!is.null(re.form)) {
      chosen_effects(object, re.form)$unread
    })
    rows <- match.fun(na.action)(newdata[intersect(names(newdata), read)])
    if (inherits(attr(rows, "na.action"), "omit")) {
      newdata <- newdata[-attr(rows, "na.action"), , drop = FALSE]
    }
  }
  summarise <- function(summary, more) {
    do.call(bayespredict, c(list(object, newdata, summary, re.form = re.form), more))
  }
  if (interval == "none") {
    table <- summarise(summary, options)
  } else {
    more <- list(clevel = 100 * level, mu = interval == "confidence")
    ends <- summarise("cri", c(options, more))
    means <- suppressMessages(summarise("mean", options[names(options) != "hpd"]))
    if (ncol(means) > 1) {
      fail("An interval is of one level's probability. Choose it with category =.")
    }
    return(as.matrix(stats::setNames(cbind(means, ends), c("fit", "lwr", "upr")), TRUE))
  }
  if (ncol(table) == 1) {
    stats::setNames(table[[1]], rownames(table))
  } else if (summary == "mean" && is.null(options$mcse)) {
    as.matrix(table, TRUE)
  } else {
    table
  }
}

# Arguments of other predict() methods are accepted only where they ask for what is done anyway.
check_predict_options <- function(fit, options) {
  check_named(options)
  is_count <- is.list(fit$setup$model) && length(fit$setup$model$trials)
  if (!all(options$type %in% c(if (!is_count) "response", "probs"))) {
    fail(
      "type = \"", options$type[1], "\" is not supported. Predictions are always of the outcome ",
      "itself: a probability if it is binary, and a number of successes if it is binomial."
    )
  }
  if (isTRUE(options$se.fit)) {
    fail("se.fit is not supported. summary = \"std\" with mu = TRUE gives the posterior sd.")
  }
  if (isFALSE(options$allow.new.levels)) {
    fail("allow.new.levels = FALSE is not supported. A new group's effects follow their prior.")
  }
  options[!names(options) %in% c("type", "se.fit", "allow.new.levels")]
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
  chosen <- with_chosen_effects(x, newdata, list(atmeans = atmeans, ...))
  newdata <- chosen$newdata
  options <- chosen$options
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
