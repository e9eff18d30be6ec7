# R CMD check asks CRAN about circular dependencies. An empty repository keeps it off the network.
local({
  folder <- file.path(tempdir(), "repository")
  dir.create(file.path(folder, "src", "contrib"), recursive = TRUE, showWarnings = FALSE)
  file.create(file.path(folder, "src", "contrib", "PACKAGES"))
  options(repos = c(CRAN = paste0("file://", folder)))
})
