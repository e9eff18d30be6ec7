# Lint the package and the benchmarks. tests/r_functions.R is left as loose as users write.
scripts <- list.files(c("benchmarks", "benchmarks/peers", "tools"), "[.]R$", full.names = TRUE)
found <- unlist(c(list(lintr::lint_package("r_pkg")), lapply(scripts, lintr::lint)), FALSE)
for (lint in found) {
  print(lint)
}
quit(status = as.integer(length(found) > 0))
