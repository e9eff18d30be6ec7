# One command of the self-contained methods. Draws that it makes come back with its results.
analysis <- function(command, main, options, data = NULL, call = NULL) {
  check_named(options)
  reply <- request(
    "analysis",
    list(
      command = command,
      main = enc2utf8(main),
      options = plain_options(options),
      data = if (!is.null(data)) plain_frame(data)
    )
  )
  result <- as_result(reply$result, list(call = call))
  if (is.null(reply$chains)) {
    return(result)
  }
  structure(
    c(unclass(as_chains(reply$chains)), unclass(result)),
    class = c("mcmcbridge_result", "mcmcbridge_chains")
  )
}
