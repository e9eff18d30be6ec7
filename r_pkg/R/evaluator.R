# Answers the engine's questions about an evaluator. The engine also loads this file, with
# binding.R and dropped_rows.R, into an R process of its own, so they use no other file.

new_job <- function(fun = NULL, arguments = list(), data = NULL, names = NULL) {
  list2env(list(fun = fun, arguments = arguments, data = data, names = names, held = list()))
}

answer <- function(job, kind, question) {
  tryCatch(
    answers[[kind]](job, question),
    error = function(e) structure(conditionMessage(e), class = "mcmcbridge_failure")
  )
}

save_plain <- function(value, path) {
  saveRDS(value, path, version = 2, compress = FALSE)
}

own_job <- new_job()

respond <- function(folder, kind) {
  own_job$folder <- folder
  value <- answer(own_job, kind, readRDS(file.path(folder, "question.rds")))
  save_plain(value, file.path(folder, "partial.rds"))
  file.rename(file.path(folder, "partial.rds"), file.path(folder, "answer.rds"))
}

serve <- function(folder) {
  on.exit(unlink(folder, recursive = TRUE))
  input <- file("stdin", "r")
  while (length(kind <- readLines(input, 1))) {
    respond(folder, kind)
  }
}

answer_load <- function(job, question) {
  if (is.null(question$bundle)) {
    tryCatch(
      source(question$source, encoding = c(question$encoding, "UTF-8")[1]),
      error = function(e) stop(question$source, " failed as it was loaded: ", conditionMessage(e))
    )
    job$fun <- get0(question$name, globalenv(), mode = "function", inherits = FALSE)
    if (is.null(job$fun)) stop(question$source, " defines no function ", question$name, ".")
  } else {
    .libPaths(c(question$libraries, .libPaths()))
    bundle <- readRDS(question$bundle)
    for (package in rev(bundle$packages)) {
      suppressPackageStartupMessages(library(package, character.only = TRUE))
    }
    list2env(bundle$globals, globalenv())
    list2env(bundle$job, job)
  }
  TRUE
}

# The global variables that some functions mention, and those that these mention in turn.
globals_of <- function(values, found = list()) {
  for (value in Filter(is.function, values)) {
    code <- c(as.list(formals(value)), body(value))
    for (name in setdiff(unlist(lapply(code, all.names)), names(found))) {
      own <- get0(name, environment(value))
      is_global <- exists(name, globalenv(), inherits = FALSE)
      found[name] <- list(if (is_global) get(name, globalenv()))
      if (is.function(own) && !is.primitive(own) && !isNamespace(environment(own))) {
        found <- globals_of(list(own), found)
      }
    }
  }
  found
}

answer_bundle <- function(job, question) {
  file <- file.path(job$folder, "bundle.rds")
  globals <- Filter(Negate(is.null), globals_of(c(job$fun, job$arguments)))
  kept <- mget(c("fun", "arguments", "data", "names"), job)
  saveRDS(list(job = kept, globals = globals, packages = .packages()), file, compress = FALSE)
  list(file = file, libraries = .libPaths(), home = R.home())
}

# In a list, whatever has no entry for each row stays whole.
rows_of <- function(data, rows, count = attr(data, "rows")) {
  if (is.data.frame(data)) {
    return(data[rows, , drop = FALSE])
  }
  part <- function(x) {
    if (NROW(x) != count) {
      x
    } else if (length(dim(x)) == 2) {
      x[rows, , drop = FALSE]
    } else {
      x[rows]
    }
  }
  structure(lapply(as.list(data), part), rows = length(rows))
}

# A parameter goes to the argument of its name, if there is one, and otherwise by position.
keywords_for <- function(job, question) {
  own <- names(formals(args(job$fun)))
  found <- own[match(question$names, gsub("[^[:alnum:]_]+", "_", own))]
  as.character(ifelse(is.na(found) | !question$by_predictors, "", found))
}

unfilled_formals <- function(job, question) {
  keywords <- keywords_for(job, question)
  named <- c(names(job$arguments), keywords, names(job$blocks))
  given <- if (question$by_predictors) {
    length(question$designs) + sum(keywords == "")
  } else {
    is.null(job$blocks)
  }
  given <- given + length(job$arguments) - sum(nzchar(names(job$arguments)))
  free <- formals(args(job$fun))
  free <- free[!names(free) %in% named]
  free[seq_along(free) > given & names(free) != "..."]
}

is_read_as_frame <- function(name, fun) {
  code <- deparse(body(fun))
  marks <- c(paste0(name, c("$", "[[\"", "[, ")), paste0("with(", name, ","))
  any(vapply(marks, function(mark) any(grepl(paste0("\\b\\Q", mark), code, perl = TRUE)), NA))
}

# The function's own arguments, with the data, or columns of it, where it has a place for them.
arguments_for <- function(job, question) {
  data <- question$data
  if (!is.null(job$data)) {
    data <- if (question$by_predictors) rows_of(job$data, question$rows) else job$data
  }
  if (is.null(data)) {
    return(job$arguments)
  }
  free <- unfilled_formals(job, question)
  needed <- names(free)[!has_default(free)]
  columns <- setdiff(intersect(needed, names(data)), "data")
  columns <- columns[!vapply(columns, is_read_as_frame, NA, job$fun)]
  needed <- setdiff(needed, columns)
  place <- if ("data" %in% names(free)) "data" else needed[length(needed) == 1]
  if (!length(c(place, columns)) && !is.null(job$data) && !question$by_predictors) {
    stop("The evaluator has no argument for the data. Name one data, or pass it by its own name.")
  }
  c(job$arguments, as.list(data)[columns], stats::setNames(list(data)[seq_along(place)], place))
}

predictor_at <- function(design, point) {
  value <- drop(design$matrix %*% point[design$places])
  for (term in design$effects) {
    value <- value + point[term$places] * term$values * prod(point[term$loading])
  }
  value
}

answer_prepare <- function(job, question) {
  names <- if (is.null(job$names)) question$names else job$names
  job$setup <- question
  job$blocks <- if (!question$by_predictors) {
    if (any(nzchar(names))) {
      parameter_blocks(job, names, c(names(job$data), names(question$data)))
    } else {
      parameter_blocks(job, question$names, NULL)
    }
  }
  job$kept_point <- job$has_region <- NULL
  arguments <- arguments_for(job, question)
  names <- if (any(nzchar(names))) as.character(names)
  # The arguments are bound once, and are not copied into each call.
  bound <- do.call(
    function(...) function(given) do.call(job$fun, c(given, list(...))),
    arguments,
    quote = TRUE
  )
  direct <- do.call(function(...) function(theta) job$fun(theta, ...), arguments, quote = TRUE)
  keywords <- keywords_for(job, question)
  job$call <- if (question$by_predictors) {
    function(point) {
      predictors <- lapply(question$designs, predictor_at, point)
      bound(c(predictors, stats::setNames(as.list(point[question$places]), keywords)))
    }
  } else if (is.null(job$blocks)) {
    direct
  } else {
    function(point) bound(spread_over(job$blocks, point))
  }
  job$labels <- if (!question$by_predictors) names
  job$size <- job$rows <- if (question$by_predictors) length(question$rows)
  job$sign <- if (question$negate) -1 else 1
  job$known <- Filter(Negate(is.null), sapply(question$known, standard_function, simplify = FALSE))
  list(
    "function" = described(job, job$fun),
    arguments = lapply(arguments, described, job = job),
    names = as.character(names),
    keywords = keywords,
    blocks = lapply(job$blocks, described, job = job),
    fixed = if (!is.null(job$blocks)) {
      setdiff(names(numeric_defaults(job$fun, arguments)), names(job$blocks))
    }
  )
}

# Such as c(loglik = , fitted = ), whose sum would mean nothing.
is_mixture <- function(job, value) {
  is_record <- length(value) %in% 2:4 && is.null(job$rows) && !all(names(value) %in% job$labels)
  is_record || sum(dim(value) > 1) > 1
}

total_of <- function(job, value) {
  if (is.list(value) && is.numeric(value[["LP"]])) {
    value <- value[["LP"]]
  }
  is_number <- is.numeric(value) || identical(as.vector(value), NA)
  if (is_number && is.null(job$size) && length(value) > 1) {
    job$size <- length(value)
  }
  if (!is_number || !length(value) %in% c(1, job$size) || is_mixture(job, value)) {
    shown <- paste(utils::capture.output(utils::str(value, give.attr = FALSE)), collapse = " ")
    stop("it returned ", trimws(substr(shown, 1, 200)), ", not a total or a value for each row")
  }
  total <- job$sign * sum(value)
  if (identical(total, Inf)) {
    stop("it returned ", sum(value), ", an infinitely high density")
  }
  total
}

with_seed <- function(seed, code) {
  before <- get0(".Random.seed", globalenv())
  on.exit(
    if (is.null(before)) {
      rm(".Random.seed", envir = globalenv())
    } else {
      list2env(list(.Random.seed = before), globalenv())
    }
  )
  set.seed(seed)
  code
}

# Far from the posterior, solvers print and warn a great deal. Only the first call may.
hushed <- function(job, code) {
  if (is.null(job$has_run)) {
    job$has_run <- TRUE
    return(code)
  }
  sink(nullfile())
  on.exit(sink())
  suppressMessages(code)
}

# Only a function that proves to draw random numbers is given a seed at each point.
answer_evaluate <- function(job, question) {
  reply <- with_seed(1, {
    before <- globalenv()$.Random.seed
    c(totals_at(job, question), has_drawn = !identical(before, globalenv()$.Random.seed))
  })
  if (reply$has_drawn && !isTRUE(job$is_random)) {
    job$is_random <- TRUE
    return(answer_evaluate(job, question))
  }
  reply
}

totals_at <- function(job, question) {
  points <- question$points
  rownames(points) <- job$labels
  totals <- rep(NA_real_, ncol(points))
  warned <- logical(ncol(points))
  failed <- messages <- c()
  call <- job$call
  is_random <- isTRUE(job$is_random)
  sign <- job$sign
  done <- 0
  run_rest <- function() {
    while (done < length(totals)) {
      done <<- done + 1
      if (is_random) {
        set.seed(question$seeds[done])
      }
      value <- call(points[, done])
      is_total <- is.double(value) && length(value) == 1 && is.finite(value)
      if (is.list(value)) {
        value <- honour_parm(job, value, points[, done])
      }
      totals[done] <<- if (is_total) sign * value else total_of(job, value)
    }
  }
  note <- function(e) {
    failed <<- c(failed, done)
    messages <<- c(messages, enc2utf8(conditionMessage(e)))
  }
  muffle <- function(w) {
    warned[done] <<- TRUE
    tryInvokeRestart("muffleWarning")
  }
  hushed(
    job,
    while (done < length(totals)) {
      tryCatch(withCallingHandlers(run_rest(), warning = muffle), error = note)
    }
  )
  list(
    totals = totals,
    warned = warned,
    failed = as.numeric(failed),
    messages = as.character(messages)
  )
}

answer_rows <- function(job, question) {
  points <- question$points
  rownames(points) <- job$labels
  at <- function(place) {
    value <- suppressWarnings(job$call(points[, place]))
    job$sign * as.numeric(if (is.list(value)) value[["LP"]] else value)
  }
  with_seed(question$seed, hushed(job, unlist(lapply(seq_len(ncol(points)), at))))
}

standard_function <- function(name) {
  for (package in c("base", "stats", "utils")) {
    if (exists(name, asNamespace(package), mode = "function", inherits = FALSE)) {
      return(get(name, asNamespace(package)))
    }
  }
}

hold <- function(job, value) {
  job$held[length(job$held) + 1] <- list(value)
  length(job$held)
}

described_function <- function(job, value) {
  for (name in names(job$known)) {
    if (identical(value, job$known[[name]])) {
      return(list(builtin = name))
    }
  }
  is_anothers <- isNamespace(environment(value)) &&
    !identical(topenv(environment(value)), topenv(environment(job$fun)))
  if (is.primitive(value) || is_anothers) {
    return(list(kind = "function"))
  }
  code <- utils::removeSource(value)
  mentioned <- intersect(
    unlist(lapply(c(as.list(formals(code)), body(code)), all.names)),
    names(job$known)
  )
  is_standard <- function(name) {
    identical(get0(name, environment(value), mode = "function"), job$known[[name]])
  }
  list(
    formals = formals(code),
    body = body(code),
    environment = hold(job, environment(value)),
    standard = Filter(is_standard, mentioned)
  )
}

is_plain <- function(value) all(oldClass(value) %in% c("ts", "table", "AsIs", "poly", "matrix"))

# Plain numbers and text travel to the engine. Anything else stays here, under a handle.
described <- function(job, value) {
  about <- if (is.function(value)) {
    described_function(job, value)
  } else if (is.null(value)) {
    list(value = NULL)
  } else if (is_plain(value) && (is.numeric(value) || is.logical(value))) {
    list(
      value = structure(
        as.vector(value),
        names = if (is.null(dim(value))) names(value),
        dim = dim(value)
      )
    )
  } else if (
    is.character(value) && is.null(attributes(value)) && length(value) < 1000 && !anyNA(value)
  ) {
    list(value = enc2utf8(value))
  } else {
    c(list(kind = class(value)[1]), if (is.factor(value)) list(codes = as.integer(value)))
  }
  c(list(handle = hold(job, value)), about)
}

restored <- function(value, job) {
  if (inherits(value, "mcmcbridge_handle")) {
    job$held[[unclass(value)]]
  } else if (inherits(value, "mcmcbridge_builtin")) {
    standard_function(unclass(value))
  } else if (is.list(value)) {
    lapply(value, restored, job)
  } else {
    value
  }
}

answer_compute <- function(job, question) {
  outer <- if (question$environment) job$held[[question$environment]] else globalenv()
  compute <- function() eval(question$code, list2env(restored(question$known, job), parent = outer))
  problem <- function(e) list(problem = conditionMessage(e))
  with_seed(
    1,
    tryCatch(
      {
        before <- get(".Random.seed", globalenv())
        shown <- utils::capture.output(value <- suppressWarnings(compute()))
        if (!identical(before, get(".Random.seed", globalenv()))) {
          stop("it draws random numbers")
        }
        if (length(shown)) {
          stop("it prints")
        }
        if (!is.function(value) && !identical(value, suppressWarnings(compute()))) {
          stop("its value changes from call to call")
        }
        described(job, value)
      },
      error = problem,
      message = problem
    )
  )
}

answers <- list(
  load = answer_load,
  bundle = answer_bundle,
  prepare = answer_prepare,
  evaluate = answer_evaluate,
  rows = answer_rows,
  trial = answer_trial,
  compute = answer_compute,
  chains = function(job, question) {
    sys.source(question$code, own <- new.env())
    own$chains_in_file(question$file, question$name)
  },
  select = function(job, question) {
    own <- as.list(job$evaluators[[question$place]])
    list2env(own, job)
    length(own) > 0
  },
  statistic = function(job, question) {
    own <- job$statistics[[question$name]]
    vapply(seq_len(ncol(question$values)), function(j) as.numeric(own(question$values[, j])), 1)
  },
  deparse = function(job, question) substr(deparse(question$code, 60, nlines = 1), 1, 60),
  seed = function(job, question) sample.int(.Machine$integer.max, 1)
)
