signal_notes <- function(reply) {
  for (note in setdiff(reply$notes, reply$losses)) {
    message("note: ", note)
  }
  for (loss in reply$losses) {
    warning(warningCondition(loss, class = "mcmcbridge_loss"))
  }
}

read_chains <- function(x, names = NULL, trust = FALSE, trim = FALSE, discard = 0) {
  if (!is.null(names) && (!is.character(names) || anyNA(names))) {
    fail("names must be text.")
  }
  is_ours <- "mcmcbridge_chains" %in% class(x)
  if (is_ours && !is.null(names)) {
    fail("names are for chains that are being read, not for a fit or chains of ours.")
  }
  if (is.null(discard)) {
    discard <- 0
  }
  if (is_ours && isTRUE(discard == 0)) {
    return(x)
  }
  given <- list(
    names = if (length(names)) enc2utf8(names),
    trust = isTRUE(trust),
    trim = isTRUE(trim),
    discard = toString(format(discard, scientific = FALSE))
  )
  source <- if (is_ours) {
    list(chains = for_engine(x))
  } else if (is.character(x)) {
    list(files = vapply(x, file_name, "", USE.NAMES = FALSE))
  } else {
    list(object = tryCatch(plain_chains(x), error = function(e) fail(conditionMessage(e))))
  }
  reply <- request("read", c(given, source))
  signal_notes(reply)
  chains <- as_chains(reply)
  kept <- reply$stored
  chains[c("iterations", "statistics")] <- kept[c("iterations", "statistics")]
  if (!is.null(kept$warmup)) {
    chains$warmup <- `dimnames<-`(kept$warmup$draws, dimnames(chains$draws))
  }
  chains[c("cautions", "sources")] <- lapply(reply[c("verdict", "sources")], as.character)
  chains$converged <- !length(reply$verdict)
  for (verdict in reply$verdict) {
    warning(warningCondition(verdict, class = "mcmcbridge_convergence"))
  }
  chains
}

write_chains <- function(x, file, replace = FALSE, to = NULL) {
  reply <- request(
    "write",
    list(
      chains = for_engine(suppressWarnings(read_chains(x), classes = "mcmcbridge_convergence")),
      file = file_name(file),
      to = if (!is.null(to)) one_text(to, "to"),
      replace = isTRUE(replace)
    )
  )
  signal_notes(reply)
  invisible(reply$file)
}
