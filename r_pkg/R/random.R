# The random effects of a formula, as lme4 writes them: (1 + x | g), (x || g) and (1 | a/b).

is_call_to <- function(x, names) is.call(x) && sub(".*::", "", deparse1(x[[1]])) %in% names

regressors_of <- function(terms) {
  as.list(attr(terms, "variables"))[-seq_len(1 + attr(terms, "response"))]
}

bars_in <- function(terms) Filter(function(x) is_call_to(x, c("|", "||")), regressors_of(terms))

# They would otherwise be fitted as ordinary regressors.
refuse_specials <- function(all_terms) {
  specials <- c("strata", "cluster", "frailty", "tt", "pspline", "ridge", "Error")
  for (x in unlist(lapply(all_terms, regressors_of))) {
    if (is_call_to(x, specials)) {
      hint <- if (is_call_to(x, "strata")) " With family = \"clogit\", give group = ~id."
      fail(deparse1(x), " is not supported in a formula.", hint)
    }
  }
  if (length(unlist(lapply(all_terms[-1], bars_in)))) {
    fail("Random effects such as (1 | g) may stand only in the first formula.")
  }
}

without_bars <- function(terms) {
  formula <- stats::formula(terms)
  for (bar in bars_in(terms)) {
    formula <- stats::update(formula, call("~", quote(.), call("-", quote(.), call("(", bar))))
    if (length(stats::formula(terms)) == 2) {
      formula <- formula[-2]
    }
  }
  if (length(bars_in(stats::terms(formula)))) {
    fail("A term such as (1 | g) cannot be part of an interaction.")
  }
  if (length(bars_in(terms))) stats::terms(formula) else terms
}

# One for each grouping: a/b stands for a, and for b within a.
random_terms <- function(terms) {
  one_sided <- function(x) stats::terms(stats::as.formula(call("~", x), environment(terms)))
  found <- lapply(bars_in(terms), function(bar) {
    grouping <- one_sided(bar[[3]])
    factors <- attr(grouping, "factors")
    names <- vapply(regressors_of(grouping), column_name, "")
    if (!length(factors)) {
      fail("In (", deparse1(bar), ") the groups must follow the bar.")
    }
    lapply(seq_len(ncol(factors)), function(j) {
      list(
        terms = one_sided(bar[[2]]),
        grouping = grouping,
        groups = names[factors[, j] > 0],
        is_correlated = is_call_to(bar, "|")
      )
    })
  })
  unlist(found, recursive = FALSE)
}

# What lme4's re.form keeps of a fit's random effects: the engine's names for them, and the
# variables that only the others read.
chosen_effects <- function(fit, re_form) {
  is_none <- is.atomic(re_form) && length(re_form) == 1 && is.na(re_form)
  if (!is_none && !inherits(re_form, "formula")) {
    fail("re.form must be NULL for all random effects, NA or ~0 for none, or such as ~(1 | g).")
  }
  asked <- if (!is_none) random_terms(stats::terms(re_form))
  if (length(asked) && is.null(fit$like)) {
    fail("The fit has no formula, so name its effects as its table does: reffects = \"U0\".")
  }
  if (is.null(fit$like)) {
    return(list())
  }
  first <- stats::terms(fit$like$formulas[[1]])
  fitted <- random_terms(first)
  equations <- utils::tail(fit$setup$model$equations, length(fitted))
  effects <- do.call(rbind, lapply(seq_along(fitted), function(j) {
    terms <- equations[[j]]$terms
    data.frame(
      name = paste0(strrep("U", j), seq_along(terms) - ("(Intercept)" %in% terms)),
      key = effect_key(terms, fitted[[j]]$groups)
    )
  }))
  keys <- unlist(lapply(asked, function(x) {
    intercept <- if (attr(x$terms, "intercept")) "(Intercept)"
    effect_key(c(intercept, attr(x$terms, "term.labels")), x$groups)
  }))
  for (key in setdiff(keys, effects$key)) {
    fail("re.form has the effect ", key, ", which the fit has not.")
  }
  variables <- function(x) {
    c(all.vars(x$terms), x$groups, unlist(lapply(lapply(x$groups, parse_or_null), all.vars)))
  }
  others <- c(without_bars(first), fit$like$formulas[-1], fit$call$weights, fit$call$offset)
  read <- c(unlist(lapply(others, all.vars)), unlist(lapply(asked, variables)))
  list(
    names = effects$name[effects$key %in% keys],
    unread = setdiff(unlist(lapply(fitted, variables)), read)
  )
}

effect_key <- function(terms, groups) paste(terms, "|", paste(sort(groups), collapse = ":"))

# The generics are nlme's, which lme4 exports too, but which not every R comes with.
ranef <- function(object, ...) {
  if (inherits(object, "mcmcbridge_fit")) random_effects(object, ...) else nlme::ranef(object, ...)
}

fixef <- function(object, ...) {
  if (inherits(object, "mcmcbridge_fit")) fixed_effects(object, ...) else nlme::fixef(object, ...)
}

random_effects <- function(object, ...) {
  is_random <- !object$roles %in% c("", "coefficient")
  if (!any(is_random)) {
    fail("The fit has no random effects.")
  }
  sets <- sub("^.*:i[.]|[[].*", "", object$roles[is_random])
  table <- bayesstats_summary(object, dimnames(object$draws)[[3]][is_random], ...)$table
  split(table, factor(sets, unique(sets)))
}

fixed_effects <- function(object, ...) {
  if (!any(is_fixed <- object$roles == "coefficient")) {
    fail("The fit has no coefficients of a linear predictor. coef() gives all its parameters.")
  }
  coef(object)[dimnames(object$draws)[[3]][is_fixed]]
}
