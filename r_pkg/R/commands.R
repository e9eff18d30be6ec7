one_text <- function(text, what) {
  if (!is.character(text) || length(text) != 1 || is.na(text)) {
    fail(what, " must be one string.")
  }
  enc2utf8(text)
}

file_name <- function(file) path.expand(one_text(file, "The file's name"))

bridge <- function(command, data = NULL, fit = NULL) {
  reply <- request(
    "command",
    list(
      line = one_text(command, "The command"),
      data = if (!is.null(data)) plain_frame(data),
      chains = if (!is.null(fit)) for_engine(fit)
    )
  )
  result <- as_result(reply)
  if (nzchar(result$text) || length(result$pages)) result else invisible(result)
}

bridge_use <- function(data) {
  if (is.character(data)) {
    bridge(paste0("use `\"", file_name(data), "\"'"))
  } else {
    bridge("tsset, clear", data)
  }
}

bridge_do <- function(file, ...) {
  replies <- request("do", list(file = file_name(file), arguments = enc2utf8(as.character(c(...)))))
  invisible(lapply(replies, as_result, signal = FALSE))
}

bridge_estimates <- function(action, name = "", fit = NULL, replace = FALSE) {
  if (action %in% c("save", "use")) {
    name <- paste0("`\"", file_name(name), "\"'")
  }
  result <- bridge(paste("estimates", action, name, if (replace) ", replace"), fit = fit)
  if (action %in% c("restore", "use")) bridge("bayesmh") else invisible(result)
}

tsset <- function(time, panel = NULL, delta = 1) {
  bridge(paste("tsset", panel, time, ", delta(", delta, ")"))
}

xtset <- function(panel, time = NULL, delta = 1) {
  if (is.null(time)) bridge(paste("xtset", panel)) else tsset(time, panel, delta)
}

fvset <- function(variables, base) {
  bridge(paste("fvset base", base, paste(variables, collapse = " ")))
}

stset <- function(time, failure = NULL, enter = NULL, origin = NULL, scale = NULL) {
  given <- c(failure = failure, enter = enter, origin = origin, scale = scale)
  bridge(paste("stset", time, ",", paste(sprintf("%s(%s)", names(given), given), collapse = " ")))
}
