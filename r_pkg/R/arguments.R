# Which of the arguments of bayesmh() are the evaluator's.

is_model <- function(x) {
  is_list <- is.list(x) && length(x) && all(vapply(x, inherits, NA, "formula"))
  inherits(x, "formula") || is_list || is.character(x)
}

sorted_dots <- function(formula, data, dots, fun, typed) {
  names(dots) <- if (is.null(names(dots))) character(length(dots)) else names(dots)
  short <- intersect(typed, intersect(substring("formula", 1, 1:6), formals_of(fun)))
  if (length(short) && !"formula" %in% typed) {
    fail("R takes ", short[1], " = for formula =. Write arguments = list(", short[1], " = ...).")
  }
  if (!is.null(fun) && !is.null(formula) && !is_model(formula)) {
    dots <- c(stats::setNames(list(formula), ""), dots)
    formula <- NULL
  } else if (is.null(data) && !is.null(formula) && identical(names(dots)[1], "")) {
    data <- dots[[1]]
    dots <- dots[-1]
  }
  is_own <- is_for_function(as.character(names(dots)), fun)
  list(formula = formula, data = data, own = dots[is_own], options = dots[!is_own])
}

formals_of <- function(fun) if (!is.null(fun)) names(formals(args(fun)))

is_for_function <- function(names, fun) {
  if (is.null(fun)) {
    if (any(names == "")) {
      fail("Every argument after the formula and the data needs its name.")
    }
    return(logical(length(names)))
  }
  is_named <- names == "" | names %in% formals_of(fun)
  is_option <- names %in% engine_options | grepl("^init[0-9]+$", names)
  # Dots that the function never reads would swallow a misspelt option.
  reads_dots <- "..." %in% formals_of(fun) && any(startsWith(all.names(body(fun)), ".."))
  in_dots <- reads_dots & !is_named & !is_option
  for (name in names[in_dots & nchar(names) > 3]) {
    for (option in utils::head(grep(name, engine_options, fixed = TRUE, value = TRUE), 1)) {
      message("note: ", name, " went to the evaluator's dots. The option is called ", option, ".")
    }
  }
  is_named | in_dots
}

# A name that both functions have is the evaluator's if bayesmh() could make no use of it.
shared_names <- function(call, fun, arguments, formula) {
  if (!is.list(arguments) || (length(arguments) && is.null(fun))) {
    fail("arguments must be a list, for an evaluator that is a function.")
  }
  ours <- setdiff(names(formals(bayesmh)), c("formula", "data", "arguments", "init"))
  shared <- setdiff(intersect(intersect(names(call), ours), formals_of(fun)[-1]), names(arguments))
  of_formulas <- c("subset", "weights", "offset", "na.action", "contrasts", "parameters")
  useless <- c(if (is.null(formula)) of_formulas, if (!is.null(call$evaluator)) "prior")
  for (name in setdiff(shared, useless)) {
    fail(
      "Both bayesmh() and the evaluator have an argument ",
      name,
      ". Give the evaluator's as arguments = list(",
      name,
      " = ...)."
    )
  }
  as.character(shared)
}

# A function with an argument for each parameter may leave the start, or its names, to its defaults.
start_for <- function(init, fun, arguments, has_data) {
  has_unnamed <- sum(nzchar(names(arguments))) < length(arguments)
  if (is.null(fun) || !is.null(names(init)) || has_unnamed) {
    return(init)
  }
  free <- free_formals(fun, arguments)
  defaults <- numeric_defaults(fun, arguments)
  if (is.null(init)) {
    return(if (setdiff(names(free), "data")[1] %in% names(defaults)) defaults)
  }
  needed <- names(free)[!has_default(free)]
  if (!length(needed) && length(defaults) > 1 && length(unlist(init)) == length(unlist(defaults))) {
    return(utils::relist(unlist(init), defaults))
  }
  is_one_each <- !has_data && length(needed) > 1 && length(needed) == length(init)
  if (is_one_each) stats::setNames(init, needed) else init
}

# The name of a vector in init stands for each of its elements.
elements_of <- function(name, init) {
  if (is.list(init) && name %in% names(init)) names(unlist(init[name])) else name
}

limits_by_element <- function(limits, init) {
  if (is.null(names(limits))) {
    return(unlist(limits))
  }
  spread <- function(name, value) {
    elements <- elements_of(name, init)
    if (!length(value) %in% c(1, length(elements))) {
      fail("The limits on ", name, " must be one number, or one for each element.")
    }
    stats::setNames(rep_len(value, length(elements)), elements)
  }
  unlist(unname(Map(spread, names(limits), limits)))
}

priors_by_element <- function(prior, init) {
  if (!is.list(init) || all(lengths(init) == 1) || is.null(names(prior))) {
    return(prior)
  }
  spread <- function(subjects) {
    words <- strsplit(trimws(gsub("[{}]", " ", subjects)), " +")[[1]]
    elements <- unlist(lapply(words, elements_of, init))
    if (identical(elements, words)) subjects else paste0("{", elements, "}", collapse = " ")
  }
  stats::setNames(prior, vapply(names(prior), spread, ""))
}
