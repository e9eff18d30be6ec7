# As a command can name it: log(x) is log_x.
bart_name <- function(name) {
  name <- gsub("^_+|_+$", "", gsub("[^[:alnum:]]+", "_", name))
  ifelse(grepl("^[[:alpha:]]", name) & !name %in% c("if", "in", "using"), name, paste0("v", name))
}

bart_terms <- function(formula, data, treatment) {
  terms <- stats::terms(formula, data = data[names(data) != treatment])
  labels <- attr(terms, "term.labels")
  if (length(formula) != 3 || !length(labels)) {
    fail("The formula needs an outcome and covariates, as in y ~ x1 + x2.")
  }
  if (any(attr(terms, "order") > 1)) {
    fail("bayesbart takes no interactions: the trees find them. Join the variables with +.")
  }
  if (!is.null(attr(terms, "offset")) || any(grepl("|", labels, fixed = TRUE))) {
    fail("Offsets and random effects are not supported by bayesbart.")
  }
  if (treatment %in% all.vars(stats::reformulate(labels))) {
    fail(treatment, " is the treatment. Leave it out of the formula.")
  }
  plain <- stats::reformulate(labels, formula[[2]], env = environment(formula))
  stats::terms(stats::model.frame(plain, data, na.action = stats::na.pass))
}

# A column for each variable of the terms, and the treatment if the data have it.
bart_columns <- function(terms, data, treatment) {
  frame <- stats::model.frame(terms, data, na.action = stats::na.pass)
  for (name in names(frame)[vapply(frame, NCOL, 1) > 1]) {
    fail(name, " has several columns. Give the trees the variables themselves.")
  }
  columns <- lapply(frame, function(x) if (is.matrix(x)) x[, 1] else x)
  columns <- c(columns, data[names(data) == treatment])
  names <- bart_name(names(columns))
  if (anyDuplicated(names)) {
    fail("Two variables would both be called ", names[anyDuplicated(names)], ". Rename one.")
  }
  list2DF(stats::setNames(columns, names), nrow(frame))
}

# A level that is text may hold anything.
with_level <- function(options, name) {
  level <- options[[name]]
  if (is.character(level) || is.factor(level)) {
    options[[name]] <- paste0("`\"", one_text(as.character(level), name), "\"'")
  } else if (is.logical(level)) {
    options[[name]] <- as.integer(level)
  }
  options
}

bayesbart <- function(formula, data = NULL, treatment, subset = NULL, ...) {
  treatment <- one_text(if (!missing(treatment)) treatment, "treatment")
  rows <- eval(substitute(subset), data, parent.frame())
  if (!is.null(rows)) {
    check_newdata(data)
    data <- data[if (is.logical(rows)) which(rows) else rows, , drop = FALSE]
  }
  formula <- as_formula(formula, parent.frame())
  like <- list(data = data, treatment = treatment)
  if (inherits(formula, "formula")) {
    if (!is.data.frame(data) || !treatment %in% names(data)) {
      fail("data must be a data frame that holds the treatment, ", treatment, ".")
    }
    like$terms <- bart_terms(formula, data, treatment)
    like$data <- data[intersect(names(data), c(all.vars(like$terms), treatment))]
    data <- bart_columns(like$terms, data, treatment)
    is_factor <- vapply(data, function(x) is.factor(x) || is.character(x), NA)
    words <- paste0(ifelse(is_factor & seq_along(data) > 1, "i.", ""), names(data))
    formula <- paste(words[-length(words)], collapse = " ")
    treatment <- bart_name(treatment)
  }
  like$columns <- data
  options <- with_level(list(treatment = treatment, ...), "control")
  main <- one_text(formula, "A model that is no formula")
  call <- match.call()
  written <- c(vapply(as.list(attr(like$terms, "variables"))[-1], column_name, ""), like$treatment)
  r_names <- if (!is.null(like$terms)) stats::setNames(written, bart_name(written))
  fit <- with_r_names(analysis("bayesbart", main, options, data, call), r_names)
  fit[c("summary", "converged", "like")] <- list(fit$table, fit$scalars$converged == 1, like)
  for (verdict in grep("^This fit has not converged", fit$notes, value = TRUE)) {
    warning(warningCondition(verdict, class = "mcmcbridge_convergence"))
  }
  structure(fit, class = c("mcmcbridge_bart", class(fit)))
}

bart_newdata <- function(like, newdata) {
  if (is.null(newdata)) {
    return(like$columns)
  }
  check_newdata(newdata)
  if (is.null(like$terms)) {
    return(newdata)
  }
  terms <- stats::delete.response(like$terms)
  needed <- intersect(all.vars(terms), names(like$data))
  for (name in setdiff(needed, names(newdata))) {
    fail("newdata has no variable ", name, ".")
  }
  newdata <- with_fitted_types(newdata, like$data[needed])
  # A term such as I(x - mean(x)) would be worked out anew, and mean something else.
  covariates <- function(data) bart_columns(terms, data[needed], like$treatment)
  both <- tryCatch(covariates(rbind(like$data[needed], newdata[needed])), error = function(e) NULL)
  fitted <- Filter(is.numeric, covariates(like$data))
  is_whole <- NROW(both) == nrow(like$data) + nrow(newdata)
  again <- lapply(both[names(fitted)], function(x) as.numeric(x)[seq_len(nrow(like$data))])
  if (!is_whole || !isTRUE(all.equal(again, lapply(fitted, as.numeric)))) {
    is_same <- mapply(function(x, y) isTRUE(all.equal(x, as.numeric(y))), again, fitted)
    refuse_other_data(if (is_whole) names(fitted)[!is_same], terms, like$data)
  }
  bart_columns(terms, newdata, like$treatment)
}

check_trees <- function(x) {
  if (!inherits(x, "mcmcbridge_bart")) {
    fail("A fit of bayesbart() is needed, not ", class(x)[1], ".")
  }
}

# The worker keeps nothing of a fit, so its trees are sent again.
about_trees <- function(command, x, main, options, newdata = NULL) {
  check_trees(x)
  data <- bart_newdata(x$like, newdata)
  file <- write_chains(x, tempfile(fileext = ".rds"))
  on.exit(unlink(file))
  main <- paste0(paste(main, collapse = " "), " using `\"", file, "\"'")
  analysis(command, main, with_level(options, "treatment"), data)
}

named_covariates <- function(x, variables) {
  if (is.null(x$like$terms) || is.null(variables)) {
    return(variables)
  }
  terms <- as.list(attr(x$like$terms, "variables"))[-(1:2)]
  known <- names(x$like$columns)[seq_along(terms) + 1]
  for (name in variables[!bart_name(variables) %in% known]) {
    within <- known[vapply(terms, function(term) name %in% all.vars(term), NA)]
    if (length(within)) {
      fail(name, " is in the model only as ", toString(within), ". Ask for it by that name.")
    }
  }
  bart_name(variables)
}

predict.mcmcbridge_bart <- function(object, newdata = NULL, summary = "mean", ...) {
  summary <- match.arg(summary, c("mean", "median", "std", "cri"))
  names <- if (summary == "cri") c("lower", "upper") else summary
  options <- c(stats::setNames(list(TRUE), summary), list(...))
  result <- about_trees("bayespredict", object, paste0("_new_", names), options, newdata)
  table <- new_variables(result, object, newdata)
  names(table) <- sub("^_new_", "", names(table))
  if (ncol(table) > 1) table else stats::setNames(table[[1]], rownames(table))
}

bart_inclusion <- function(x) {
  check_trees(x)
  x$tables$inclusion
}

bart_dependence <- function(x, variables = NULL, newdata = NULL, ...) {
  check_trees(x)
  main <- c("dependence", named_covariates(x, variables))
  result <- about_trees("bayesbart", x, main, list(...), newdata)
  table <- data.frame(variable = sub(":p[0-9]+$", "", rownames(result$table)), result$table)
  structure(`rownames<-`(table, NULL), notes = result$notes)
}

plot.mcmcbridge_bart <- function(x, kind = "diagnostics", specs = NULL, newdata = NULL, ...) {
  if (!one_text(kind, "kind") %in% c("inclusion", "dependence", "ppcheck")) {
    return(NextMethod())
  }
  print(about_trees("bayesgraph", x, c(kind, named_covariates(x, specs)), list(...), newdata))
}

nobs.mcmcbridge_bart <- function(object, ...) as.integer(object$scalars$N)
