# What the real tools make of our files, and files that they write for us. It runs once, in a folder
# where test_other_programs.py has saved one set of chains in each format, and prints each check.
options(warn = 2)
check <- function(name, code) {
  cat(name, ": ", tryCatch(isTRUE(code), error = conditionMessage), "\n", sep = "")
}
names <- readLines("names", encoding = "UTF-8")
draws <- array(readBin("draws", "double", 320), c(20, 2, 8))
pooled <- matrix(draws, 40)
own <- function(k) coda::mcmc(`colnames<-`(draws[, k, ], names), start = 13, thin = 3)
mcmc <- coda::mcmc.list(own(1), own(2))
array <- posterior::as_draws_array(`dimnames<-`(draws, list(NULL, NULL, names)))
# R's reader of decimal text may be off in the last place.
near <- function(x, y) all.equal(unname(as.matrix(x)), y, tolerance = 1e-15)

check("mcmc.list", identical(readRDS("bare.rds"), mcmc))
check("draws_array", identical(readRDS("array.rds"), array))
check("draws_df", all.equal(readRDS("df.rds"), posterior::as_draws_df(array), tolerance = 0))
check("RData", identical(local(get(load("bare.RData"))), mcmc))
check("coda works", identical(summary(readRDS("whole.rds")), summary(mcmc)))
check("posterior works", {
  found <- posterior::summarise_draws(readRDS("whole_df.rds"), "mean")
  identical(found$variable, c(names, "lp__")) &&
    near(as.numeric(found$mean[1:8]), cbind(colMeans(pooled)))
})
check("read.coda", {
  found <- lapply(c("xchain1.txt", "xchain2.txt"), coda::read.coda, "xindex.txt", quiet = TRUE)
  all.equal(coda::mcmc.list(lapply(found, `rownames<-`, NULL)), mcmc, tolerance = 1e-15)
})
check("read.csv", {
  found <- posterior::as_draws_df(read.csv("plain.csv", check.names = FALSE))
  posterior::nchains(found) == 2 && near(as.data.frame(found)[names], pooled)
})
check("haven", {
  found <- haven::read_dta("x.dta")[5:12]
  identical(unname(as.matrix(found)), pooled) &&
    identical(unname(sapply(found, attr, "label")), names)
})
check("readstata13", {
  found <- readstata13::read.dta13("x.dta")
  readstata13::save.dta13(found, "resaved.dta")
  identical(unname(as.matrix(found[5:12])), pooled) && all(found$`_frequency` == 1)
})
check(
  "format 119",
  identical(unname(unlist(haven::read_dta("wide.dta", col_select = 33004))), 32999)
)

# Each of these holds the same draws.
saveRDS(mcmc, "r_gzip.rds")
saveRDS(mcmc, "r_xz.rds", compress = "xz", version = 2)
saveRDS(mcmc, "r_ascii.rds", ascii = TRUE)
saveRDS(unclass(mcmc), "r_list.rds", compress = "bzip2")
saveRDS(unclass(array), "r_plain_array.rds")
for (form in c("array", "df", "matrix", "list")) {
  saveRDS(
    getExportedValue("posterior", paste0("as_draws_", form))(array),
    paste0("r_", form, "_draws.rds")
  )
}
model <- compiler::cmpfun(function(x, y = c(1i, 2)) {
  for (i in 1:3) {
    if (x) rep(function() y, as.raw(1))
  }
})
held <- list2env(list(model = model, fit = lm(mpg ~ wt, mtcars), at = new("externalptr"), f = sum))
save(mtcars, held, mcmc, file = "r_workspace.RData")
saveRDS(structure(list(model = held, samples = mcmc), class = "jagsUI"), "r_jagsui.rds")
bugs <- structure(list(n.burnin = 10, n.thin = 3, sims.array = unclass(array)), class = "bugs")
saveRDS(structure(list(model = held, BUGSoutput = bugs), class = "rjags"), "r_r2jags.rds")

saveRDS(posterior::as_draws_rvars(posterior::example_draws("multi_normal")), "rvars.rds")
saveRDS(posterior::example_draws("multi_normal"), "rvars_array.rds")
saveRDS(posterior::weight_draws(array, rep(1, 40)), "weighted.rds")
saveRDS(coda::mcmc(1:5, start = 3), "vector.rds")
changed <- readRDS("whole.rds")
changed[[1]] <- NULL
saveRDS(changed, "changed.rds")

# The slots that rstan 2.32 gives a stanfit, with two saved iterations of warm-up.
setClass("stanfit", representation(sim = "list", stan_args = "list", .MISC = "environment"))
samples <- lapply(1:2, function(k) {
  columns <- lapply(1:9, function(j) c(-1, -2, if (j < 9) draws[, k, j] else 1:20))
  structure(columns, sampler_params = list(divergent__ = rep(k - 1, 22)))
})
sim <- list(
  samples = samples,
  warmup = 6,
  warmup2 = c(2, 2),
  thin = 3,
  fnames_oi = c(names, "lp__")
)
settings <- lapply(1:2, function(k) list(chain_id = k, method = "sampling"))
stan <- new("stanfit", sim = sim, stan_args = settings, .MISC = held)
saveRDS(stan, "stanfit.rds")
regression <- structure(list(stanfit = stan), class = c("stanreg", "glm", "lm"))
brms <- structure(list(fit = stan), class = "brmsfit")
stan@stan_args[[1]]$method <- "variational"
save(regression, brms, stan, file = "stan.RData")

# Opening this in R would create a file.
delayedAssign("samples", file.create("ran"))
save(samples, mcmc, file = "promise.RData", eval.promises = FALSE)

data <- data.frame(
  x = c(1.5, NA, -3),
  n = c(1L, NA, 100L),
  s = c("b", "", "a"),
  f = factor(c("hi", "lo", NA), c("lo", "hi"))
)
knows_aliases <- packageVersion("readstata13") >= "0.11.0"
if (knows_aliases) {
  frames <- system.file("extdata", "myproject2.dtas", package = "readstata13")
  members <- unzip(frames, c("persons~0000.dta", "counties~0001.dta"))
  stopifnot(file.rename(members, c("alias.dta", "linked.dta")))
}
for (release in c(102:108, 110:115, 117:119, if (knows_aliases) 120:121)) {
  suppressWarnings(readstata13::save.dta13(data, paste0(release, ".dta"), version = release))
}
data$f <- haven::labelled(c(2, 1, haven::tagged_na("c")), c(lo = 1, hi = 2))
data$essay <- c(strrep("z", 3000), "", "y")
haven::write_dta(data, "haven.dta")
saveRDS(data, "haven.rds")
data$f <- haven::labelled_spss(c(2, 1, 9), c(lo = 1, hi = 2), na_values = 9)
data$day <- as.Date("1960-01-03") + 0:2
data$at <- as.POSIXct("1960-01-01 00:00:01", "UTC") + 0:2
haven::write_sav(data, "haven.sav")
rows <- 5000
big <- data.frame(i = seq_len(rows), x = sqrt(seq_len(rows)), s = as.character(seq_len(rows) %% 3))
big$m <- cbind(-big$x, big$i %% 7)
big$f <- factor(big$i %% 2, labels = c("even", "odd"))
big$sorted <- sort(big$x)
saveRDS(big, "big.rds")
