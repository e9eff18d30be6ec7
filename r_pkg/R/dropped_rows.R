# Runs the engine's trials of whether an evaluator reads rows out of step. They work on copies, and
# never change the user's own objects. The engine also loads this file beside evaluator.R.

# The dimension along which an object has so many rows, or NA. A transposed matrix has them across.
axis_of_rows <- function(x, count) match(count, if (is.null(dim(x))) length(x) else dim(x))

take_rows <- function(x, rows, axis) {
  if (length(dim(x)) < 2) {
    return(x[rows])
  }
  subscripts <- replace(rep(list(TRUE), length(dim(x))), axis, list(rows))
  do.call(`[`, c(list(x), subscripts, drop = FALSE))
}

# Each altered row gets a value that it did not have, from among the rows used if there is one.
alter_rows <- function(x, trial, axis = 1) {
  if (!length(trial$altered)) {
    return(x)
  }
  if (length(dim(x)) > 1) {
    order <- c(axis, seq_along(dim(x))[-axis])
    lines <- matrix(aperm(array(seq_along(x), dim(x)), order), trial$row_count)
    for (line in asplit(lines, 2)) {
      x[c(line)] <- alter_rows(unclass(x)[c(line)], trial)
    }
    return(x)
  }
  codes <- match(x, x)
  first <- trial$rows[1]
  other <- trial$rows[codes[trial$rows] != codes[first]][1]
  is_first <- codes[trial$altered] == codes[first]
  x[trial$altered] <- x[first]
  if (!is.na(other)) {
    x[trial$altered[is_first]] <- x[other]
  } else if (is.numeric(x) || is.logical(x)) {
    x[trial$altered] <- if (is.logical(x)) !x[first] else x[first] + 1L
  }
  x
}

# A copy of an environment stands in front of it, and holds the variables that have been copied.
copy_variables <- function(home, names, copier) {
  place <- Position(function(x) identical(x, home), copier$homes)
  if (is.na(place)) {
    place <- length(copier$homes) + 1
    copier$homes[[place]] <- home
    copier$copies[[place]] <- `attributes<-`(new.env(parent = home), attributes(home))
  }
  copy <- copier$copies[[place]]
  for (name in grep("^[.][.]|^$", unique(names), value = TRUE, invert = TRUE)) {
    value <- tryCatch(get0(name, home), error = function(e) NULL)
    if (!is.null(value) && !exists(name, copy, inherits = FALSE)) {
      assign(name, value, copy)
      assign(name, rearrange(value, name, copier), copy)
    }
  }
  copy
}

rearrange_function <- function(fun, copier) {
  if (is.primitive(fun)) {
    return(fun)
  }
  code <- c(as.list(formals(fun)), body(fun))
  words <- unlist(strsplit(deparse(fun), "[^[:alnum:]._]+"))
  copy <- copy_variables(environment(fun), c(unlist(lapply(code, all.names)), words), copier)
  copy[["::"]] <- function(package, name) {
    name <- as.character(substitute(name))
    rearrange(getExportedValue(as.character(substitute(package)), name), name, copier)
  }
  `environment<-`(fun, copy)
}

rearrange <- function(value, name, copier) {
  trial <- copier$trial
  has_rows <- is.atomic(value) || (is.list(value) && is.null(attributes(value)))
  full_axis <- if (has_rows) axis_of_rows(value, trial$row_count) else NA
  used_axis <- if (has_rows) axis_of_rows(value, length(trial$rows)) else NA
  if (is.function(value)) {
    if (isNamespace(environment(value))) value else rearrange_function(value, copier)
  } else if (typeof(value) == "environment") {
    copy_variables(value, if (!nzchar(environmentName(value))) names(value), copier)
  } else if (!is.na(full_axis)) {
    copier$names <- union(copier$names, name)
    take_rows(alter_rows(value, trial, full_axis), trial$taken, full_axis)
  } else if (!is.na(used_axis) && trial$reorders_copies) {
    take_rows(value, trial$order, used_axis)
  } else if (typeof(value) == "list") {
    kept <- attributes(value)
    if (is.data.frame(value) && nrow(value) == trial$row_count) {
      kept$row.names <- kept$row.names[trial$taken]
    }
    `attributes<-`(lapply(unclass(value), rearrange, name, copier), kept)
  } else {
    value
  }
}

total_in_trial <- function(job, trial, copier) {
  copy <- as.list(job)
  copy$fun <- rearrange_function(job$fun, copier)
  labels <- c(names(job$arguments), character(length(job$arguments)))[seq_along(job$arguments)]
  copy$arguments <- Map(rearrange, job$arguments, sub("^$", "an argument", labels), list(copier))
  setup <- job$setup
  setup$rows <- setup$rows[trial$order]
  setup$data <- if (!is.null(setup$data)) rows_of(setup$data, trial$order)
  scalars <- stats::setNames(as.list(trial$point[setup$places]), keywords_for(job, setup))
  arguments <- c(trial$predictors, scalars, arguments_for(copy, setup))
  value <- do.call(copy$fun, arguments, quote = TRUE)
  sum(if (is.list(value)) value[["LP"]] else value)
}

# A function that is right may well fail on rows that it did not expect.
answer_trial <- function(job, trial) {
  copier <- list2env(list(trial = trial, homes = list(), copies = list(), names = character()))
  total <- tryCatch(
    with_seed(1, hushed(job, suppressWarnings(total_in_trial(job, trial, copier)))),
    error = function(e) NA_real_
  )
  list(total = total, names = copier$names)
}
