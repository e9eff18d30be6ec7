# A fit that was made in R still has its data and its evaluator. One that was read needs `data`.
bayes_extend <- function(x, draws = NULL, ..., data = NULL, cores = 1) {
  options <- list(...)
  check_named(options)
  if (is.null(draws) && is.null(options$until)) {
    fail("Give the number of draws to add to each chain, or until = list(...).")
  }
  chains <- for_engine(x)
  own <- x$evaluator
  setup <- if (is.null(data)) x$setup else list(model = "", data = plain_frame(data))
  given <- list(
    chains = chains,
    setup = if (is.null(setup)) list(model = "", data = NULL) else setup,
    options = plain_options(c(list(extend = draws), options)),
    has_function = !is.null(own),
    is_own = !is.null(x$setup),
    cores = cores
  )
  reply <- request("extend", given, new_job(own$fun, as.list(own$arguments), own$data, own$names))
  kept <- c("call", "setup", "evaluator", "like", "formula", "na.action")
  as_result(reply, unclass(x)[intersect(kept, names(x))])
}
