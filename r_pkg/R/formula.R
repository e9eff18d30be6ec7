# Formulas become model matrices here, so that they mean what they mean elsewhere in R.

# Text such as "y ~ x", which glm() takes too. A model in Stata's syntax is left as it is.
as_formula <- function(x, envir) {
  parsed <- if (is.character(x) && length(x) == 1) parse_or_null(x)
  if (is_call_to(parsed, "~")) stats::as.formula(parsed, envir) else x
}

parse_or_null <- function(text) tryCatch(str2lang(text), error = function(e) NULL)

# Runs a command on columns that were renamed for the engine, and gives its errors R's names.
with_r_names <- function(command, r_names) {
  tryCatch(command, mcmcbridge_error = function(e) {
    words <- gregexpr("[[:alnum:]_]+", e$message)
    regmatches(e$message, words) <- lapply(regmatches(e$message, words), function(x) {
      replace(x, x %in% names(r_names), r_names[x[x %in% names(r_names)]])
    })
    stop(e)
  })
}

# The order of factor(). Collation is slow, and identifiers are mostly in order without it.
in_factor_order <- function(words) {
  words <- sort(enc2utf8(words), method = "radix")
  if (is.unsorted(words)) sort(words) else words
}

# Only numbers, text, factors and dates travel, without whatever else is attached to them.
plain_frame <- function(data) {
  if (!is.data.frame(data)) {
    fail("data must be a data frame, not ", class(data)[1], ".")
  }
  columns <- lapply(data, function(x) {
    if (inherits(x, "POSIXlt")) {
      x <- as.POSIXct(x)
    }
    if (is.character(x) && is.null(dim(x))) {
      x <- factor(enc2utf8(x), in_factor_order(setdiff(x, "")))
    }
    if (!is.atomic(x)) {
      return(list())
    }
    kept <- intersect(names(attributes(x)), c("class", "levels", "labels", "na_values", "na_range"))
    `attributes<-`(x, attributes(x)[kept])
  })
  structure(columns, class = "data.frame", row.names = .set_row_names(nrow(data)))
}

# In how many rows each variable of a model frame is missing, under the names that the user wrote.
count_missing <- function(frame, call) {
  is_chosen <- !is.na(frame[["(row_number)"]])
  counts <- vapply(frame, function(x) sum(is_chosen & !stats::complete.cases(x)), 1)
  counts[["(row_number)"]] <- sum(!is_chosen)
  arguments <- c("(weights)" = "weights", "(offset)" = "offset", "(row_number)" = "subset")
  for (column in intersect(names(arguments), names(counts))) {
    names(counts)[names(counts) == column] <- as_written(call, arguments[[column]])
  }
  counts[counts > 0]
}

# do.call() puts the values themselves into a call.
as_written <- function(call, argument) {
  if (is.language(call[[argument]])) paste(argument, "=", deparse1(call[[argument]])) else argument
}

listed_counts <- function(counts) toString(paste0(names(counts), " (", counts, ")"))

# The model frame, with the number of rows that na.action dropped, and the variables at fault.
counted_frame <- function(call, data, envir) {
  action <- getOption("na.action")
  if ("na.action" %in% names(call)) {
    action <- eval(call$na.action, envir)
  }
  if (is.character(action)) {
    action <- get(action, envir, mode = "function")
  }
  tally <- new.env()
  call$na.action <- function(frame) {
    tally$chosen <- nrow(frame)
    tally$missing <- if (anyNA(frame)) count_missing(frame, call)
    withCallingHandlers(if (is.null(action)) frame else action(frame), error = function(e) {
      if (length(tally$missing)) {
        fail("na.action refuses the missing values in ", listed_counts(tally$missing), ".")
      }
    })
  }
  frame <- eval(call, list(.data = data), envir)
  if (!nrow(frame) && length(tally$missing)) {
    at_fault <- listed_counts(sort(tally$missing, decreasing = TRUE))
    fail("No observations are left: each has a missing value, in ", at_fault, ".")
  }
  if (!nrow(frame) && length(call$row_number) && !tally$chosen) {
    fail("No observations are left: ", as_written(call, "subset"), " chooses none.")
  }
  if (!nrow(frame)) {
    fail("No observations: the data have no rows.")
  }
  list(frame = frame, dropped = tally$chosen - nrow(frame), missing = tally$missing)
}

# One frame serves every formula, and the variables that the options name, so all share their rows.
joint_frame <- function(call, all_terms, data, words, envir, like) {
  variables <- unlist(lapply(all_terms, function(x) as.list(attr(x, "variables"))[-1]))
  named <- names(data)[gsub("[^[:alnum:]_]", "_", names(data)) %in% words]
  variables <- unique(c(variables, lapply(named, as.name)))
  # Written as a formula, a response such as hits / tries would be taken apart.
  everything <- structure(
    stats::terms(~1),
    variables = as.call(c(quote(list), variables)),
    predvars = like$predvars,
    offset = which(vapply(
      variables,
      function(x) is.call(x) && identical(x[[1]], quote(offset)),
      NA
    )),
    .Environment = environment(all_terms[[1]])
  )
  call <- call[c(1, match(c("subset", "weights", "na.action", "offset"), names(call), 0))]
  call[[1]] <- quote(stats::model.frame)
  call$formula <- everything
  call$drop.unused.levels <- is.null(like)
  call$xlev <- like$levels
  call$data <- quote(.data)
  all_rows <- NROW(eval(c(variables, quote(1))[[1]], data, environment(all_terms[[1]])))
  call$row_number <- seq_len(all_rows)
  counted <- counted_frame(call, data, envir)
  weights <- stats::model.weights(counted$frame)
  if (!is.null(weights) && (!is.numeric(weights) || any(weights < 0, na.rm = TRUE))) {
    fail(as_written(call, "weights"), " must be numbers from 0 up.")
  }
  kept <- if (is.null(weights) || !is.null(like)) TRUE else !weights %in% 0
  if (!any(kept)) {
    fail("No observations are left: ", as_written(call, "weights"), " is 0 in all of them.")
  }
  c(counted, list(named = named, kept = kept, all_rows = all_rows))
}

# As model.frame() names a variable.
column_name <- function(x) deparse1(x, backtick = !is.name(x))

# With an evaluator, the names of a list of formulas label the equations.
laid_out <- function(terms, label, frame, kept, contrasts) {
  has_response <- attr(terms, "response") > 0
  if (!has_response && label == "") {
    fail("A formula needs a response, y ~ x, or with an evaluator a name: list(y ~ x, s = ~ z).")
  }
  outcome <- if (has_response) column_name(terms[[2]])
  attr(frame, "terms") <- terms
  for (name in vapply(regressors_of(terms), column_name, "")) {
    x <- frame[[name]]
    if (is.complex(x) || is.raw(x)) {
      fail(name, " is ", typeof(x), ", and cannot be a regressor.")
    }
    if ((is.factor(x) || is.character(x)) && nlevels(as.factor(x)) < 2) {
      fail(name, " needs two levels or more, but has ", nlevels(as.factor(x)), " in the rows used.")
    }
  }
  own <- contrasts[intersect(names(contrasts), rownames(attr(terms, "factors")))]
  matrix <- stats::model.matrix(terms, frame, if (length(own)) own)
  list(
    outcome = if (label == "") outcome else label,
    has_response = has_response,
    response = if (has_response) frame[kept, outcome] else numeric(nrow(frame))[kept],
    matrix = matrix[kept, , drop = FALSE],
    contrasts = attr(matrix, "contrasts"),
    columns = as.character(colnames(matrix)),
    terms = c("(Intercept)", attr(terms, "term.labels"))[attr(matrix, "assign") + 1]
  )
}

# The responses of glm(family = binomial): a factor, two columns, or proportions with weights.
with_numeric_response <- function(model, likelihood) {
  is_binary <- isTRUE(grepl("^ *(logi|probit|binom|dbern)", likelihood))
  for (i in seq_along(model$equations)) {
    y <- model$equations[[i]]$response
    if (is.factor(y) && is_binary) {
      y <- y != levels(y)[1]
    } else if (is.factor(y) && isTRUE(grepl("^ *(ologit|oprobit|mlogit)", likelihood))) {
      model$equations[[i]]$labels <- enc2utf8(levels(y))
      y <- as.numeric(y)
    }
    if (is.null(likelihood)) {
      y <- if (NCOL(y) == 1 && !is.character(y)) y else numeric(NROW(y))
    }
    if (NCOL(y) == 2) {
      model$trials <- as.numeric(y[, 1] + y[, 2])
      model$equations[[i]]$outcome <- c(colnames(y)[1][nzchar(colnames(y)[1])], "successes")[1]
      y <- y[, 1]
    } else if (
      is_binary && is.numeric(y) && length(model$weights) && any(y > 0 & y < 1, na.rm = TRUE)
    ) {
      y <- ifelse(
        abs(y * model$weights - round(y * model$weights)) < 1e-7,
        round(y * model$weights),
        y * model$weights
      )
      model[c("trials", "weights")] <- list(model$weights, NULL)
    } else if (NCOL(y) > 1 || is.character(y) || (is.factor(y) && !is.null(likelihood))) {
      fail("The response ", model$equations[[i]]$outcome, " must be one numeric variable.")
    }
    model$equations[[i]]$response <- as.numeric(y)
    model$equations[[i]]$contrasts <- NULL
    model$equations[[i]]$matrix <- structure(
      c(model$equations[[i]]$matrix),
      dim = dim(model$equations[[i]]$matrix)
    )
  }
  model
}

# The words that can name a variable, unlike parameters, functions, `sd =` and numbers.
variable_words <- function(options) {
  priors <- grep("density *[(]", unlist(options$prior), value = TRUE)
  text <- sub("^[^(]*", "", c(options$likelihood, priors))
  text <- c(text, options$words, options$reffects, options[["over"]])
  text <- gsub("[{][^}]*[}]|[[:alnum:]_]+ *([(]|=(?!=))", " ", text, perl = TRUE)
  grep("^[[:alpha:]_]", unlist(strsplit(text, "[^[:alnum:]_]+")), value = TRUE)
}

formula_model <- function(formulas, call, data, options, contrasts, envir, like = NULL) {
  is_labelled <- is.null(options$likelihood) && !is.null(names(formulas))
  labels <- if (is_labelled) names(formulas) else character(length(formulas))
  all_terms <- lapply(unname(formulas), stats::terms, data = data)
  written <- lapply(all_terms, stats::formula)
  refuse_specials(all_terms)
  random <- random_terms(all_terms[[1]])
  all_terms[[1]] <- without_bars(all_terms[[1]])
  all_terms <- c(all_terms, lapply(random, `[[`, "terms"))
  labels <- c(labels, sprintf("_random%d", seq_along(random)))
  groups <- lapply(random, `[[`, "grouping")
  joint <- joint_frame(call, c(all_terms, groups), data, variable_words(options), envir, like)
  frame <- joint$frame
  kept <- joint$kept
  offsets <- names(frame)[attr(attr(frame, "terms"), "offset")]
  offsets <- c(offsets, if (!is.null(call$offset)) as_written(call, "offset"))
  numeric_or_none <- function(x) if (!is.null(x)) as.numeric(x)[kept]
  model <- list(
    equations = Map(laid_out, all_terms, labels, list(frame), list(kept), list(contrasts)),
    variables = plain_frame(frame[kept, joint$named, drop = FALSE]),
    weights = numeric_or_none(stats::model.weights(frame)),
    offset = numeric_or_none(stats::model.offset(frame)),
    offset_name = paste(offsets, collapse = " + "),
    random = lapply(random, function(x) {
      list(
        groups = plain_frame(frame[kept, x$groups, drop = FALSE]),
        is_correlated = x$is_correlated
      )
    }),
    rows = frame[["(row_number)"]][kept],
    all_rows = joint$all_rows,
    dropped = joint$dropped,
    missing = joint$missing
  )
  if (anyDuplicated(lapply(model$equations, `[[`, "outcome"))) {
    outcomes <- vapply(model$equations, `[[`, "", "outcome")
    fail(
      "Two formulas have one response, ", outcomes[anyDuplicated(outcomes)],
      ". Name them: list(mean = y ~ x, spread = ~ z)."
    )
  }
  rows <- frame[["(row_number)"]]
  used <- if (is.null(data)) frame else rows_of(data, rows, joint$all_rows)
  read <- c(joint$named, unlist(lapply(c(all_terms, groups, call$weights, call$offset), all.vars)))
  is_factor <- vapply(frame, function(x) is.factor(x) || is.character(x), NA)
  # New data may have new groups.
  regressors <- unlist(lapply(all_terms, function(x) rownames(attr(x, "factors"))))
  is_factor[setdiff(unlist(lapply(random, `[[`, "groups")), regressors)] <- FALSE
  like <- list(
    groups = unlist(lapply(groups, all.vars)),
    has_weight = if (!all(kept)) stats::setNames(kept, rownames(frame)),
    predvars = attr(attr(frame, "terms"), "predvars"),
    levels = lapply(frame[is_factor], function(x) levels(as.factor(x))),
    contrasts = do.call(c, lapply(model$equations, `[[`, "contrasts")),
    formulas = stats::setNames(written, names(formulas)),
    options = options[c("likelihood", "prior", "command", "words", "reffects")],
    data = if (is.data.frame(used)) used[kept, intersect(names(used), read), drop = FALSE]
  )
  list(
    model = if (is.null(options$command)) {
      with_numeric_response(model, options$likelihood)
    } else {
      with_responses(model, options$command)
    },
    data = used,
    like = like,
    rows = rows,
    all_rows = joint$all_rows,
    formula = if (length(formulas) == 1) like$formulas[[1]] else like$formulas,
    na.action = attr(frame, "na.action")
  )
}
