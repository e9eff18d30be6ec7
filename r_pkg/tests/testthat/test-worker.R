worker <- mcmcbridge:::worker

test_that("one worker serves the session, and outlives an interrupt with its data", {
  skip_on_os("windows")
  bridge_use(people)
  log <- worker$log
  calls <- 0
  slow <- function(p) {
    calls <<- calls + 1
    if (calls == 300) {
      signalCondition(structure(list(), class = c("interrupt", "condition")))
    }
    -p^2
  }
  outcome <- tryCatch(bayesmh(evaluator = slow, init = 0), interrupt = function(e) "stopped")
  expect_equal(outcome, "stopped")
  expect_equal(nobs(bridge("bayesmh y, likelihood(normal(1)) prior({y:}, flat)")), 300)
  expect_identical(worker$log, log)
  expect_length(list.files(tempdir(), "mcmcbridge-run"), 0)
})

test_that("an engine that is absent or dies is named, with the remedy", {
  skip_on_os("windows")
  before <- Sys.getenv("MCMCBRIDGE_ENGINE")
  on.exit(Sys.setenv(MCMCBRIDGE_ENGINE = before))
  mcmcbridge:::stop_worker()
  Sys.setenv(MCMCBRIDGE_ENGINE = broken <- tempfile("no engine "))
  expect_error(small_fit(), "no engine .*install_engine\\(\\), which will use .*python")
  writeLines(c("#!/bin/sh", "echo No module named numpy"), broken)
  Sys.chmod(broken)
  expect_error(small_fit(), "could not start.*No module named numpy")
  expect_error(install_engine("x", "no-python"), "Python no-python. It needs Python 3.11")
  Sys.setenv(MCMCBRIDGE_ENGINE = before)
  expect_true(small_fit()$converged)
})
