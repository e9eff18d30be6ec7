engine_options <- c(
  "mcmcsize",
  "burnin",
  "thinning",
  "rseed",
  "seed",
  "nchains",
  "method",
  "search",
  "initial",
  "initall",
  "initrandom",
  "nomleinitial",
  "over",
  "extend",
  "trust",
  "until",
  "checkpoint",
  "scheduler",
  "dots",
  "nodots",
  "block",
  "scale",
  "covariance",
  "adaptation",
  "clevel",
  "hpd",
  "batch",
  "corrlag",
  "corrtol",
  "saving",
  "replace",
  "title",
  "nomodelsummary",
  "notable",
  "noheader",
  "initsummary",
  "blocksummary",
  "chainsdetail",
  "dryrun",
  "noconstant",
  "exclude",
  "show",
  "noshow",
  "eform",
  "reffects",
  "showreffects",
  "define",
  "xbdefine",
  "noexpression",
  "vsquish",
  "noemptycells",
  "baselevels",
  "allbaselevels",
  "nofvlabel",
  "fvwrap",
  "fvwrapon",
  "nolstretch",
  "marglmethod",
  "callback"
)

# The other arguments stand after the dots, so that an evaluator's `d =` is not taken for `data`.
bayesmh <- function(
  formula = NULL,
  ...,
  data = NULL,
  likelihood = NULL,
  prior = NULL,
  evaluator = NULL,
  llevaluator = NULL,
  init = NULL,
  lower = NULL,
  upper = NULL,
  parameters = NULL,
  arguments = list(),
  negate = FALSE,
  cores = 1,
  subset,
  weights,
  offset,
  na.action, # nolint: object_name_linter.
  contrasts = NULL
) {
  call <- match.call()
  fun <- Find(is.function, list(evaluator, llevaluator))
  typed <- names(match.call(function(...) NULL, sys.call(), envir = parent.frame()))
  given <- sorted_dots(formula, data, list(...), fun, typed)
  formula <- as_formula(given$formula, parent.frame())
  data <- given$data
  passed <- shared_names(call, fun, arguments, formula)
  arguments <- c(given$own, mget(passed), arguments)
  list2env(sapply(passed, function(name) NULL, simplify = FALSE), environment())
  if (is.null(formula)) {
    init <- start_for(init, fun, arguments, !is.null(data))
    prior <- priors_by_element(prior, init)
  }
  options <- c(
    list(likelihood = likelihood, prior = prior, parameters = parameters, negate = negate),
    list(evaluator = evaluator_name(evaluator, call$evaluator)),
    list(llevaluator = evaluator_name(llevaluator, call$llevaluator)),
    given$options
  )
  start <- named_start(init, is.null(formula))
  limits <- lapply(list(lower = lower, upper = upper), limits_by_element, init)
  options <- c(options, list(init = start), lapply(limits, like, start))
  own_call <- call[!names(call) %in% passed]
  layout <- model_of(formula, own_call, data, options, contrasts, parent.frame())
  if (!is.numeric(cores) || length(cores) != 1 || !cores %in% 1:256) {
    fail("cores must be a whole number from 1 to 256.")
  }
  scalars <- if (is.null(formula)) {
    names(start)
  } else if (is.numeric(parameters)) {
    names(parameters)
  } else {
    parameters
  }
  own_names <- if (is.null(names(init))) "" else names(start)
  if (is.list(init) && any(lengths(init) != 1)) {
    attr(own_names, "start") <- init
  }
  setup <- list(
    model = layout$model,
    data = if (is.character(formula) && !is.null(data)) plain_frame(data)
  )
  evaluator <- if (!is.null(fun)) {
    list(fun = fun, arguments = arguments, data = layout$data, names = own_names)
  }
  result <- request(
    "fit",
    list(
      model = setup$model,
      data = setup$data,
      options = plain_options(options),
      has_function = !is.null(fun),
      cores = cores,
      scalars = enc2utf8(grep("[{]", as.character(scalars), value = TRUE, invert = TRUE))
    ),
    new_job(fun, arguments, layout$data, own_names)
  )
  as_result(
    result,
    list(
      call = call,
      setup = setup,
      evaluator = evaluator,
      like = layout$like,
      formula = layout$formula,
      na.action = layout$na.action
    )
  )
}

evaluator_name <- function(value, written) {
  if (!is.function(value)) {
    return(value)
  }
  if (is.name(written) && grepl("^[[:alpha:]][[:alnum:]_.]*$", written)) {
    as.character(written)
  } else {
    "function"
  }
}

named_start <- function(init, is_whole) {
  is_nested <- is.list(init) && any(lengths(init) != 1)
  is_named <- is_whole && !is.null(names(init)) && all(nzchar(names(init)))
  if ((is_nested && !is_named) || (is.matrix(init) && min(dim(init)) > 1)) {
    fail("init must be one vector, or a list with the names of the evaluator's arguments.")
  }
  if (is.list(init)) {
    init <- unlist(init)
  }
  if (is.null(init) && !is_whole) {
    return(NULL)
  }
  if (!is.numeric(init) || !length(init) || !all(is.finite(init))) {
    fail("Give a formula, or an evaluator with finite starting values in init.")
  }
  names <- if (is.null(names(init))) character(length(init)) else names(init)
  if (!is_whole && any(names == "")) {
    fail("With a formula, init needs a name for each value.")
  }
  stats::setNames(as.numeric(init), ifelse(names == "", paste0("theta", seq_along(init)), names))
}

# Limits without names are recycled over the parameters, as in optim().
like <- function(limits, start) {
  if (is.null(limits) || !is.null(names(limits))) {
    return(limits)
  }
  if (!length(start) || !length(limits) %in% c(1, length(start))) {
    fail("lower and upper need names, or one value for each of init.")
  }
  stats::setNames(rep_len(limits, length(start)), names(start))
}

model_of <- function(formula, call, data, options, contrasts, envir) {
  formulas <- if (inherits(formula, "formula")) list(formula) else formula
  if (is.list(formulas) && length(formulas) && all(vapply(formulas, inherits, NA, "formula"))) {
    return(formula_model(formulas, call, data, options, contrasts, envir))
  }
  stray <- intersect(c("subset", "weights", "offset", "na.action", "contrasts"), names(call))
  if (length(stray)) {
    fail(stray[1], " needs a formula.")
  }
  if (!is.null(formula) && !(is.character(formula) && length(formula) == 1)) {
    fail("The model must be a formula, a list of them, or text in Stata's syntax.")
  }
  list(model = formula, data = data, formula = formula)
}

plain_options <- function(options) {
  options <- Filter(Negate(is.null), options)
  if (!is.null(options$family) || inherits(options$likelihood, c("family", "function"))) {
    fail("Name the likelihood in text, such as likelihood = \"logit\". For a family, use bayes().")
  }
  for (name in names(options)) {
    value <- options[[name]]
    if (anyNA(value, recursive = TRUE) || !is.atomic(unlist(value))) {
      fail(name, " must be numbers or text, with no NA.")
    }
    if (anyDuplicated(names(value))) {
      fail(name, " names ", names(value)[anyDuplicated(names(value))], " twice.")
    }
  }
  if (anyDuplicated(names(options))) {
    fail(names(options)[anyDuplicated(names(options))], " is given twice.")
  }
  rapply(options, function(x) stats::setNames(enc2utf8(x), names(x)), "character", how = "replace")
}
