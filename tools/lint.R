# Lint the package and the benchmarks. tests/r_functions.R is left as loose as users write.
folders <- c("benchmarks", "benchmarks/peers", "examples", "tools")
scripts <- list.files(folders, "[.]R$", full.names = TRUE)
found <- unlist(c(list(lintr::lint_package("r_pkg")), lapply(scripts, lintr::lint)), FALSE)
for (lint in found) {
  print(lint)
}
quit(status = as.integer(length(found) > 0))
