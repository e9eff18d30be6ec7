# The bayes prefix. Stata's command names serve as families beside R's own.

bayes <- function(
  formula,
  data = NULL,
  family = stats::gaussian(),
  ...,
  prior = NULL,
  subset,
  weights,
  offset,
  na.action, # nolint: object_name_linter.
  contrasts = NULL
) {
  call <- match.call()
  options <- list(...)
  check_named(options)
  formula <- as_formula(formula, parent.frame())
  equations <- intersect(names(options), c("inflate", "select", "het", "scale", "exog", "group"))
  options[equations] <- lapply(options[equations], as_formula, parent.frame())
  if (is.character(formula) && !missing(family)) {
    fail("A command in Stata's syntax names its own model, so it takes no family.")
  }
  for (name in c("group", "over")) {
    if (inherits(options[[name]], "formula")) options[[name]] <- all.vars(options[[name]])
  }
  is_equation <- vapply(options, inherits, NA, "formula")
  formulas <- if (is.character(formula)) formula else c(list(formula), options[is_equation])
  options <- c(options[!is_equation], list(prior = prior))
  kind <- family_names(family)
  if (kind[1] %in% c("heckman", "intreg") && !is.character(formula)) {
    call$na.action <- quote(stats::na.pass)
  }
  about <- list(
    command = kind[1],
    words = unlist(Filter(is.character, options[names(options) != "prior"]))
  )
  layout <- model_of(formulas, call, data, about, contrasts, parent.frame())
  setup <- list(
    model = layout$model,
    data = if (is.character(formula) && !is.null(data)) plain_frame(data)
  )
  result <- request("bayes", c(setup, list(family = kind, options = plain_options(options))))
  first <- if (is.list(layout$formula)) layout$formula[[1]] else layout$formula
  more <- list(call = match.call(), setup = setup, like = layout$like, formula = first)
  as_result(result, c(more, list(na.action = layout$na.action)))
}

# A family and its link, or the name of a command alone.
family_names <- function(family) {
  standard <- c("gaussian", "binomial", "poisson", "Gamma", "inverse.gaussian")
  if (is.character(family) && !one_text(family, "family") %in% standard) {
    return(family)
  }
  if (!inherits(family, "family") && (is.character(family) || is.function(family))) {
    family <- if (is.function(family)) family() else getExportedValue("stats", family)()
  }
  if (!inherits(family, "family")) {
    fail("family must be one of R's, such as binomial(), or a command's name, such as \"ologit\".")
  }
  c(family$family, family$link)
}

# Responses that are not one number travel as variables of their own.
with_responses <- function(model, command) {
  first <- model$equations[[1]]
  y <- first$response
  if (inherits(y, "Surv")) {
    if (!attr(y, "type") %in% c("right", "counting")) {
      fail(first$outcome, " must be right-censored times. For intervals, use family = \"intreg\".")
    }
    y <- unclass(y)
    entry <- if (ncol(y) == 3) y[, 1] else 0
    columns <- data.frame(y[, ncol(y) - 1], entry, y[, ncol(y)], 1)
    names(columns) <- c("_t", "_t0", "_d", "_st")
  } else if (command %in% c("ologit", "oprobit", "mlogit", "meologit", "meoprobit")) {
    if (is.character(y) && command != "mlogit") {
      fail("The response ", first$outcome, " is text, whose order is not known. Make it a factor.")
    }
    columns <- stats::setNames(data.frame(y), first$outcome)
  } else if (command %in% c("mvreg", "var", "intreg")) {
    if (!is.numeric(y) || (command == "intreg" && NCOL(y) != 2)) {
      fail(
        "With family = \"", command, "\", write numeric responses as cbind(first, second), not ",
        first$outcome, "."
      )
    }
    columns <- as.data.frame(matrix(y, NROW(y)))
    given <- if (is.null(dim(y))) first$outcome else colnames(y)
    names(columns)[nzchar(given)] <- given[nzchar(given)]
  } else {
    is_binary <- grepl("^(me)?(binomial|binreg|logit|logistic|probit|cloglog|clogit)$", command)
    return(with_numeric_response(model, if (is_binary) "binomial" else "normal"))
  }
  model$equations[[1]][c("outcome", "response")] <- list("_response", numeric(nrow(columns)))
  responses <- list(responses = plain_frame(columns), response_name = first$outcome)
  c(with_numeric_response(model, "normal"), responses)
}
