# Find the engine, or install it.

# Worked out as the package is installed: the checkout that it came from, if it came from one.
checkout <- if (file.exists("../pyproject.toml")) normalizePath("..", "/")

on_windows <- function() .Platform$OS.type == "windows"

program_in <- function(environment, name) {
  if (on_windows()) {
    file.path(environment, "Scripts", paste0(name, ".exe"))
  } else {
    file.path(environment, "bin", name)
  }
}

# R puts its own folders and the system's first, where Python would find another Python's library.
# This is the shell's assignment that takes them out again.
users_library_path <- function() {
  if (on_windows() || !nzchar(path <- Sys.getenv("LD_LIBRARY_PATH"))) {
    return(character())
  }
  script <- shQuote(paste0(R.home("etc"), Sys.getenv("R_ARCH"), "/ldpaths"))
  added <- system(paste("LD_LIBRARY_PATH=; .", script, '; echo "$LD_LIBRARY_PATH"'), intern = TRUE)
  kept <- setdiff(strsplit(path, ":")[[1]], unlist(strsplit(added, ":")))
  paste0("LD_LIBRARY_PATH=", shQuote(paste(kept, collapse = ":")))
}

own_environment <- function() file.path(tools::R_user_dir("mcmcbridge"), "engine")

engine_path <- function() {
  chosen <- Sys.getenv("MCMCBRIDGE_ENGINE")
  record <- system.file("engine.txt", package = "mcmcbridge")
  places <- if (nzchar(chosen)) {
    chosen
  } else {
    c(
      if (nzchar(record)) readLines(record, 1, encoding = "UTF-8"),
      program_in(c(own_environment(), file.path(checkout, ".venv")), "mcmcbridge"),
      Sys.which("mcmcbridge"),
      "~/.local/bin/mcmcbridge"
    )
  }
  found <- places[file.exists(places)]
  if (!length(found)) {
    fail(
      "The mcmcbridge engine was not found. Tried: ",
      toString(places[nzchar(places)]),
      ".\n",
      "Run install_engine(), which will use ",
      default_python(),
      ", or set the environment ",
      "variable MCMCBRIDGE_ENGINE to the full path of the mcmcbridge command."
    )
  }
  unname(path.expand(found[1]))
}

default_python <- function() {
  # On Windows, python3 is usually a stub that opens the Microsoft Store.
  found <- Sys.which(if (on_windows()) c("python", "python3") else c("python3", "python"))
  unname(c(found[nzchar(found)], "python3")[1])
}

install_engine <- function(source = NULL, python = NULL) {
  if (is.null(source)) {
    source <- checkout
  }
  if (is.null(python)) {
    python <- default_python()
  }
  if (is.null(source)) {
    fail("Say where the engine's source is: install_engine(\"path or git URL of mcmcbridge\").")
  }
  run <- function(program, arguments, remedy) {
    log <- tempfile()
    on.exit(unlink(log))
    env <- users_library_path()
    if (suppressWarnings(system2(program, shQuote(arguments), log, log, env = env)) != 0) {
      shown <- paste(utils::tail(readLines(log), 10), collapse = "\n")
      fail("The engine could not be installed with the Python ", python, ". ", remedy, "\n", shown)
    }
  }
  run(
    python,
    c("-c", "import sys; sys.exit(sys.version_info < (3, 11))"),
    "It needs Python 3.11 or later: name one with install_engine(python = )."
  )
  stop_worker()
  run(python, c("-m", "venv", own_environment()), "That Python needs its venv module.")
  run(
    program_in(own_environment(), "python"),
    c("-m", "pip", "install", "--upgrade", path.expand(source)),
    paste("Check that", source, "is the source of mcmcbridge.")
  )
  invisible(program_in(own_environment(), "mcmcbridge"))
}

fail <- function(..., code = NA) {
  stop(errorCondition(paste0(...), code = code, class = "mcmcbridge_error"))
}
