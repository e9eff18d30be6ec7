#!/usr/bin/env bash
# Make sure that the tests have R and its packages: from conda-forge into .r, or else from Debian.
set -euo pipefail
cd "$(dirname "$0")/.."
packages=(BayesFactor coda deSolve haven knitr lintr lme4 loo markdown MASS mvtnorm nlme nnet posterior
    Rcpp readstata13 survival testthat)
lower=("${packages[@],,}")

if PATH="$PWD/.r/bin:$PATH" Rscript -e 'for (p in commandArgs(TRUE)) find.package(p)' "${packages[@]}" 2>/dev/null; then
    exit
elif command -v micromamba >/dev/null; then
    micromamba create -qy -p "$PWD/.r" -c conda-forge r-base "${lower[@]/#/r-}"
elif command -v apt-get >/dev/null; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -q
    $as_root apt-get install -qy --no-install-recommends r-base-dev "${lower[@]/#/r-cran-}"
else
    echo "Install R with these packages, or install micromamba: ${packages[*]}" >&2
    exit 1
fi
