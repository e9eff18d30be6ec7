# Formulas, vectors and tables become a command of the engine and the data that it reads.

bayesfactor <- function(test, x = NULL, y = NULL, ..., data = NULL, paired = FALSE, subset) {
  test <- one_text(test, "The test")
  options <- list(...)
  check_named(options)
  if (is.data.frame(y) && is.null(data)) {
    data <- y
    y <- NULL
  } else if (is.data.frame(x) && is.null(data)) {
    data <- x
    x <- NULL
  }
  x <- as_formula(x, parent.frame())
  is_formula <- inherits(x, "formula")
  if (!missing(subset) && !is_formula) {
    fail("subset needs a formula.")
  }
  if (!isFALSE(paired) && !(isTRUE(paired) && test == "ttest" && length(y) && !is_formula)) {
    fail("paired = TRUE needs \"ttest\" and two vectors.")
  }
  call <- match.call()
  given <- if (is.null(x) && is.null(y)) {
    list(main = test, data = data)
  } else if (!test %in% c("ttest", "tabulate", "regress", "anova")) {
    fail("The test must be \"ttest\", \"tabulate\", \"regress\" or \"anova\", not \"", test, "\".")
  } else if (is_formula && is.null(y)) {
    formula_test(test, x, data, options$random, call$subset)
  } else if (is_formula || !is.null(data) || test %in% c("regress", "anova")) {
    fail("Give a formula and its data; or, for \"ttest\" and \"tabulate\", vectors alone.")
  } else if (test == "tabulate" && is.null(y)) {
    list(main = paste(test, typed_counts(x)))
  } else {
    vector_test(test, x, y, paired)
  }
  if (length(intersect(names(options), setdiff(names(given$options), "random")))) {
    fail("by and unpaired go with a command in text. Here the formula or the vectors say as much.")
  }
  options[names(given$options)] <- given$options
  if (length(options$random)) {
    options$random <- paste(engine_name(options$random), collapse = " ")
  }
  if (length(names(options$rscaleeffects))) {
    parts <- lapply(strsplit(names(options$rscaleeffects), "[:#]"), engine_name)
    names(options$rscaleeffects) <- vapply(parts, paste, "", collapse = "#")
  }
  result <- with_r_names(
    analysis("bayesfactor", given$main, options, given$data, call),
    given$r_names
  )
  result[c("bf", "logbf")] <- list(result$scalars[["bf"]], result$scalars[["logbf"]])
  result
}

engine_name <- function(names) {
  plain <- gsub("^_+|_+$", "", gsub("[^[:alnum:]_]+", "_", names))
  plain <- ifelse(grepl("[^[:alnum:]_]", names), plain, names)
  ifelse(grepl("^([0-9]|$)", plain) | plain %in% c("if", "in"), paste0("v", plain), plain)
}

typed_counts <- function(x) {
  if (!is.numeric(x) || length(dim(x)) != 2) {
    fail("\"tabulate\" needs a table of two dimensions, two vectors, or a formula.")
  }
  if ("Sum" %in% rownames(x) && "Sum" %in% colnames(x)) {
    fail("The table has totals, named Sum. Give it without its margins.")
  }
  rows <- apply(matrix(sprintf("%.17g", as.numeric(x)), nrow(x)), 1, paste, collapse = " ")
  paste(rows, collapse = " \\ ")
}

one_column <- function(x, name) {
  if (!is.atomic(x) || NCOL(x) != 1) {
    fail(name, " must be one variable.")
  }
  if (is.null(dim(x))) x else c(x)
}

vector_test <- function(test, x, y, paired) {
  x <- one_column(x, "x")
  if (is.null(y)) {
    return(list(main = "ttest x", data = data.frame(x)))
  }
  y <- one_column(y, "y")
  if (test == "ttest" && !paired) {
    if (!is.numeric(x) || !is.numeric(y)) {
      fail("x and y must be numbers. To compare groups, write a formula: x ~ g.")
    }
    sample <- factor(rep(c("x", "y"), c(length(x), length(y))))
    if (all(is.na(x)) || all(is.na(y))) {
      fail("Both x and y need observations.")
    }
    data <- data.frame(value = c(x, y), sample)
    return(list(main = "ttest value", data = data, options = list(by = "sample")))
  }
  if (length(x) != length(y)) {
    fail("x and y must be of one length, not ", length(x), " and ", length(y), ".")
  }
  list(main = if (test == "ttest") "ttest x == y" else "tabulate x y", data = data.frame(x, y))
}

# A term such as (1 | id) is taken as id, and named as random.
without_intercept_bars <- function(formula, data) {
  terms <- stats::terms(formula, data = data)
  if (!attr(terms, "intercept") || length(attr(terms, "offset"))) {
    fail("Every model has an intercept and no offset.")
  }
  labels <- attr(terms, "term.labels")
  is_bar <- vapply(lapply(labels, str2lang), function(x) all.names(x)[1] %in% c("|", "||"), NA)
  groups <- sub("^1 [|] ", "", labels[is_bar])
  if (any(vapply(lapply(groups, str2lang), is.call, NA)) || any(grepl("^Error[(]", labels))) {
    fail("Name random factors as (1 | id) or in random =, and their interactions as id:a.")
  }
  list(labels = c(labels[!is_bar], groups), random = groups)
}

formula_test <- function(test, formula, data, random, subset) {
  written <- without_intercept_bars(formula, data)
  random <- c(written$random, sprintf("`%s`", random))
  if (length(random) && test != "anova") {
    fail("Only \"anova\" takes random factors.")
  }
  response <- if (length(formula) == 3) formula[[2]]
  whole <- stats::reformulate(c("1", written$labels, random), response, env = environment(formula))
  frame <- eval(bquote(
    stats::model.frame(.(whole), data, subset = .(subset), na.action = stats::na.pass)
  ))
  names <- engine_name(names(frame))
  if (anyDuplicated(names)) {
    fail("Two variables would both be called ", names[anyDuplicated(names)], ". Rename one.")
  }
  membership <- attr(attr(frame, "terms"), "factors")
  terms <- lapply(colnames(membership), function(term) names[membership[, term] > 0])
  outcome <- if (!is.null(response)) names[1]
  random <- vapply(random, function(x) as.character(str2lang(x)), "", USE.NAMES = FALSE)
  if (test == "anova") {
    check_factors(frame[names %in% unlist(terms) & !names(frame) %in% random])
  }
  list(
    main = formula_command(test, outcome, terms),
    r_names = stats::setNames(names(frame), names),
    data = list2DF(stats::setNames(Map(one_column, frame, names(frame)), names)),
    options = c(
      if (test == "ttest" && length(terms)) list(by = terms[[1]]),
      if (length(random)) list(random = random)
    )
  )
}

check_factors <- function(frame) {
  is_factor <- vapply(frame, function(x) is.factor(x) || is.character(x) || is.logical(x), NA)
  for (name in names(frame)[!is_factor]) {
    fail(
      name, " is not a factor. If its values are levels, write factor(", name, "). ",
      "For continuous variables use \"regress\"."
    )
  }
}

formula_command <- function(test, outcome, terms) {
  if (test == "tabulate") {
    if (!identical(lengths(terms), c(1L, 1L))) {
      fail("Write ~ a + b, or counts ~ a + b, as for xtabs().")
    }
    return(paste(test, terms[[1]], terms[[2]], sprintf("[fweight=%s]", outcome)))
  }
  if (is.null(outcome) || (test == "ttest" && length(unlist(terms)) > 1)) {
    fail(if (test == "ttest") "Write y ~ 1 or y ~ g." else "The formula needs a response.")
  }
  spelt <- function(x) paste0(if (test == "regress" && length(x) > 1) "c.", x, collapse = "#")
  paste(c(test, outcome, if (test != "ttest") vapply(terms, spelt, "")), collapse = " ")
}
