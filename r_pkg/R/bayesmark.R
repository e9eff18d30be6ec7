# Capture-recapture and known-fate models, with the Bayesian defaults of Program MARK.

bayesmark <- function(
  model,
  using = NULL,
  data = NULL,
  ...,
  history = NULL,
  timevar = NULL,
  hyper = NULL,
  correlate = NULL
) {
  if (!is.null(using) && !is.null(data)) {
    fail("Give the histories in a file, or in data, but not both.")
  }
  if (length(timevar) && (!is.list(timevar) || is.null(names(timevar)))) {
    fail("timevar must be a named list, such as list(flood = c(0, 1, 1, 0)).")
  }
  options <- list(...)
  check_named(options)
  for (name in intersect(names(options), c("phi", "p", "s"))) {
    options[[name]] <- as_stata_terms(options[[name]], data)
  }
  for (name in intersect(names(options), c("groups", "covariates", "frequencies"))) {
    words <- stata_name(options[[name]])
    options[[name]] <- if (length(words)) paste(words, collapse = " ")
  }
  source <- c(
    if (!is.null(history)) stata_name(one_text(history, "history")),
    if (!is.null(using)) paste0("using `\"", normalizePath(file_name(using), "/", FALSE), "\"'")
  )
  # The engine gets integers as doubles, which it refuses because they may have lost dots.
  if (identical(model, "cjs") && length(history) && is.integer(codes <- data[[history]])) {
    width <- nchar(max(0L, codes, na.rm = TRUE))
    data[[history]] <- ifelse(is.na(codes), NA_character_, sprintf("%0*d", width, codes))
    message("note: leading zeros were added to ", history, ", to ", width, " digits.")
  }
  values <- vapply(timevar, function(x) paste(as.numeric(x), collapse = " "), "")
  repeated <- c(
    sprintf("timevar(%s: %s)", stata_name(names(timevar)), values),
    sprintf("hyper(%s)", hyper),
    sprintf("correlate(%s)", correlate)
  )
  main <- paste(c(one_text(model, "model"), source, ",", repeated), collapse = " ")
  fit <- analysis("bayesmark", main, options, data, match.call())
  fit$setup <- list(model = model, data = if (!is.null(data)) plain_frame(data))
  fit
}

stata_name <- function(x) gsub("[^[:alnum:]_ ]+", "_", x)

# As in RMark, time is a factor and Time a trend.
as_stata_terms <- function(formula, data) {
  if (!inherits(formula, "formula")) {
    return(formula)
  }
  terms <- stats::terms(formula)
  variables <- vapply(
    as.list(attr(terms, "variables"))[-1],
    function(x) {
      is_wrapped <- is.call(x) && identical(x[[1]], quote(factor)) && length(x) == 2
      name <- if (is_wrapped) x[[2]] else x
      if (!is.name(name) || attr(terms, "response")) {
        fail("A formula for bayesmark() takes variables and factor(), not ", deparse(x), ".")
      }
      name <- as.character(name)
      is_words <- is.factor(data[[name]]) || is.character(data[[name]])
      kind <- if (is_wrapped || is_words || name %in% c("time", "group")) "i." else "c."
      paste0(kind, if (name == "Time") "time" else stata_name(name))
    },
    ""
  )
  written <- if (length(attr(terms, "term.labels"))) {
    apply(attr(terms, "factors") > 0, 2, function(x) paste(variables[x], collapse = "#"))
  }
  more <- c(if (!length(written)) ".", if (!attr(terms, "intercept")) ", noconstant")
  paste(c(written, more), collapse = " ")
}
