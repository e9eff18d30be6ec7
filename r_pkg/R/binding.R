# How the parameters reach a function that has no formula, and what it may say of them in return.
# The engine also loads this file beside evaluator.R.

has_default <- function(formals) !vapply(formals, function(x) identical(deparse(x), ""), NA)

# The function's arguments, but for the dots and those that the user has given by name.
free_formals <- function(fun, arguments) {
  free <- as.list(formals(args(fun)))
  free[!names(free) %in% c(names(arguments), "...")]
}

# The defaults that are finite numbers, which stats4::mle() takes for starting values.
numeric_defaults <- function(fun, arguments) {
  free <- free_formals(fun, arguments)
  value_of <- function(code) tryCatch(eval(code, environment(fun)), error = function(e) NULL)
  values <- lapply(free[has_default(free)], value_of)
  Filter(function(x) is.numeric(x) && length(x) && all(is.finite(x)), values)
}

# The places of the parameters that each argument takes, in the shape of its starting value.
places_by_name <- function(names, formals, start) {
  if (!is.null(start)) {
    return(utils::relist(seq_along(names), start))
  }
  spelt <- function(x) gsub("[^[:alnum:]_]+", "_", x)
  owner <- match(spelt(names), spelt(formals))
  number <- numeric(length(names))
  for (place in which(is.na(owner))) {
    parts <- regmatches(names[place], regexec("^(.*?)[[_]?([0-9]+)[]_]?$", names[place]))[[1]]
    owner[place] <- match(spelt(parts[2]), spelt(formals))
    number[place] <- as.numeric(parts[3])
  }
  places <- order(number)
  split(places, ifelse(is.na(owner), names, formals[owner])[places])
}

# For a function with an argument for each parameter, their places. NULL if it takes one vector.
parameter_blocks <- function(job, names, columns) {
  free <- free_formals(job$fun, job$arguments)
  start <- attr(names, "start")
  blocks <- places_by_name(as.character(names), names(free), start)
  is_taken <- names(blocks) %in% names(free)
  first <- c(names(free), "")[1]
  if (is.null(start) && all(sub("[[_]?[0-9]+[]_]?$", "", names) == first)) {
    return(NULL)
  }
  is_first <- first %in% names(blocks)
  if (all(is_taken) && length(blocks)) {
    is_alone <- is_first && length(blocks) == 1
    is_for_vector <- !is_first && !has_default(free)[1] && !first %in% c("data", columns)
    return(if (!is.null(start) || !(is_alone || is_for_vector)) blocks)
  }
  defaults <- numeric_defaults(job$fun, job$arguments)
  wants_scalar <- length(defaults[[first]]) == 1 && length(names) > 1 && length(free) > 1
  # A vector theta may have an element theta, but the function then has to pick it out.
  is_subscripted <- any(grepl(paste0(first, "["), deparse(body(job$fun)), fixed = TRUE))
  is_one_of_several <- is_first && (sum(is_taken) > 1 || (length(defaults) && !is_subscripted))
  if (wants_scalar || !is.null(start) || is_one_of_several) {
    stop(
      "The evaluator needs one argument for each parameter, but has none named ",
      names(blocks)[!is_taken][1],
      ". Its arguments are ",
      toString(names(free)),
      "."
    )
  }
  NULL
}

spread_over <- function(blocks, point) {
  lapply(blocks, function(places) `[<-`(places, TRUE, point[c(places)]))
}

keeps_parm <- function(value, point) {
  parm <- if (is.list(value)) value[["parm"]]
  is.null(parm) ||
    (length(parm) == length(point) && isTRUE(all(abs(parm - point) <= 1e-12 * (1 + abs(point)))))
}

# A function in LaplacesDemon's style keeps its parameters in range by handing back others as parm.
# Its posterior is then LP on the points that come back unchanged, if those fill a region.
has_kept_region <- function(job, parm, point) {
  if (!is.numeric(parm) || length(parm) != length(point)) {
    return(FALSE)
  }
  point[] <- if (is.null(job$kept_point)) parm else job$kept_point
  is_kept <- function(x) tryCatch(keeps_parm(job$call(x), x), error = function(e) FALSE)
  can_move <- function(place) {
    step <- 1e-6 * (1 + abs(point[place])) * (seq_along(point) == place)
    is_kept(point + step) || is_kept(point - step)
  }
  all(vapply(seq_along(point), can_move, NA))
}

# The value as it stands, or NA where it changes parm.
honour_parm <- function(job, value, point) {
  if (!is.null(job$rows) && !is.null(value[["parm"]])) {
    stop("it returns parm, which has no meaning with a formula. For limits, see lower and upper")
  }
  is_kept <- keeps_parm(value, point)
  if (is_kept && is.null(job$kept_point)) {
    job$kept_point <- point
  }
  if (!is_kept && is.null(job$has_region)) {
    job$has_region <- has_kept_region(job, value[["parm"]], point)
  }
  if (isFALSE(job$has_region)) {
    stop(
      "it returns a changed parm, which can only keep parameters within limits. To transform or ",
      "update them, use another variable and return parm as it came; ",
      "for limits, see lower and upper"
    )
  }
  if (is_kept) value else NA_real_
}
