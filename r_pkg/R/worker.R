# One worker serves the R session. docs/protocol.md in the engine's source defines its messages.

heading <- "mcmcbridge 1"
worker <- new.env()

start_worker <- function() {
  engine <- engine_path()
  dir.create(folder <- tempfile("mcmcbridge-worker-"))
  files <- file.path(folder, c("log.txt", "exited"))
  command <- if (on_windows()) {
    sprintf(
      'cmd /c "set PYTHONHOME=& set PYTHONPATH=& "%s" worker >"%s" 2>&1 & echo.>"%s""',
      engine,
      files[1],
      files[2]
    )
  } else {
    # Ctrl-C reaches this shell too, which must outlive it to report that the worker has gone.
    # If R has gone instead, the shell clears up for it.
    quoted <- shQuote(c(engine, files, folder))
    paste0(
      "trap '' INT; exec 2>&-; unset PYTHONHOME PYTHONPATH; ",
      sprintf("%s ", users_library_path()),
      sprintf("%s worker >%s 2>&1; : >%s; ", quoted[1], quoted[2], quoted[3]),
      sprintf("kill -0 %d || rm -rf %s", Sys.getpid(), quoted[4])
    )
  }
  list2env(list(engine = engine, log = files[1], exited = files[2], owner = Sys.getpid()), worker)
  worker$requests <- pipe(command, "w")
}

stop_worker <- function() {
  if (identical(worker$owner, Sys.getpid())) {
    try(close(worker$requests), silent = TRUE)
    unlink(dirname(worker$log), recursive = TRUE)
  }
  rm(list = ls(worker), envir = worker)
}

.onUnload <- function(path) stop_worker()

# A forked R, as under mclapply(), starts its own. closeAllConnections() also ends the worker.
hand_over <- function(folder) {
  is_ours <- identical(worker$owner, Sys.getpid()) && !file.exists(worker$exited)
  if (!is_ours) {
    worker$owner <- NULL
    start_worker()
  }
  try(silent = TRUE, {
    writeLines(enc2utf8(folder), worker$requests, useBytes = TRUE)
    flush(worker$requests)
  })
}

send <- function(folder, number, kind, value, fields = NULL) {
  stem <- file.path(folder, paste0("host-", number))
  save_plain(value, paste0(stem, ".rds"))
  writeLines(
    c(heading, basename(folder), kind, rbind(names(fields), fields), "end"),
    paste0(stem, ".txt")
  )
}

await <- function(path) {
  waited <- 0
  while (!file.exists(path)) {
    if (file.exists(worker$exited) && !file.exists(path)) {
      log <- paste(utils::tail(readLines(worker$log, warn = FALSE), 20), collapse = "\n")
      engine <- worker$engine
      stop_worker()
      fail(
        "The engine ",
        engine,
        " could not start, or stopped before it had finished.\n",
        log,
        "\nIf it is damaged, run install_engine(), or \"mcmcbridge install r\" in a terminal."
      )
    }
    Sys.sleep(pause <- min(max(2e-4, sqrt(2e-4 * waited)), 0.02))
    waited <- waited + pause
  }
  readLines(path, encoding = "UTF-8")
}

show_lines <- function(keys, values) {
  for (i in seq_along(keys)) {
    if (keys[i] == "output") {
      cat(values[i], "\n", sep = "")
    }
    if (keys[i] == "unsaved") {
      warning(warningCondition(values[i], class = "mcmcbridge_unsaved"))
    }
    if (keys[i] %in% c("line", "piece")) message(values[i], appendLF = keys[i] == "line")
  }
}

# Removing the folder, as an error does too, cancels the run.
request <- function(action, value, job = new_job()) {
  if (isTRUE(worker$is_busy) && identical(worker$owner, Sys.getpid())) {
    fail("An evaluator cannot call the engine.")
  }
  dir.create(job$folder <- folder <- tempfile("mcmcbridge-run-"), mode = "0700")
  on.exit(unlink(folder, recursive = TRUE))
  on.exit(worker$is_busy <- FALSE, add = TRUE)
  fields <- c(host = "r", version = unname(getNamespaceVersion("mcmcbridge")), action = action)
  send(folder, 0, "command", c(value, folder = enc2utf8(getwd())), fields)
  hand_over(folder)
  worker$is_busy <- TRUE
  converse(folder, job)
}

# The first interrupt asks for the draws so far. A second gives the run up.
converse <- function(folder, job) {
  heard <- list2env(list(number = 0L))
  interrupt <- tryCatch(listen(folder, job, heard), interrupt = identity)
  if (!is.null(interrupt)) {
    file.create(file.path(folder, "break"))
    listen(folder, job, heard)
    if (!identical(heard$result$macros$stopped, "interrupt")) {
      signalCondition(interrupt)
      invokeRestart("abort")
    }
    text <- "The run was interrupted. The fit has the draws so far, and bayes_extend() adds more."
    warning(warningCondition(text, class = "mcmcbridge_interrupt"))
  } else if (heard$code != 0) {
    fail(paste(heard$errors, collapse = "\n"), code = heard$code)
  }
  heard$result
}

listen <- function(folder, job, heard) {
  while (is.null(heard$code)) {
    stem <- file.path(folder, paste0("engine-", number <- heard$number + 1L))
    lines <- await(paste0(stem, ".txt"))
    if (!identical(lines[1:2], c(heading, basename(folder)))) {
      fail("The package and the engine are of different versions. Run \"mcmcbridge install r\".")
    }
    fields <- matrix(lines[-c(1:3, length(lines))], 2)
    if (lines[3] == "done") {
      heard$code <- as.integer(fields[2, 1])
    } else if (lines[3] == "result") {
      heard$result <- readRDS(paste0(stem, ".rds"))
    }
    heard$number <- number
    if (lines[3] == "show") {
      show_lines(fields[1, ], fields[2, ])
      heard$errors <- c(heard$errors, fields[2, fields[1, ] == "error"])
    } else if (!lines[3] %in% c("done", "result")) {
      send(folder, number, "reply", answer(job, lines[3], readRDS(paste0(stem, ".rds"))))
    }
    unlink(paste0(stem, c(".txt", ".rds")))
  }
}
