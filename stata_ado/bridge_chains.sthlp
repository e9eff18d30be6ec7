{smcl}
{* *! version 0.1.0}{...}
{vieweralsosee "bridge" "help bridge"}{...}
{vieweralsosee "bridge postestimation" "help bridge_postestimation"}{...}
{title:Title}

{phang}
{bf:bridge chains} {hline 2} Read and write the chains of Stata, R, JAGS, BUGS, Stan and ArviZ{p_end}


{title:Syntax}

{p 8 16 2}
{cmd:bridge chains use} {it:file} [{it:file} ...] [{cmd:,} {opt names(names)} {opt discard(#)} {opt trim} {opt trust}]{p_end}

{p 8 16 2}
{cmd:bridge chains save} {it:file} [{cmd:,} {opt to(format)} {opt replace}]{p_end}

{synoptset 16}{...}
{synopthdr}
{synoptline}
{synopt:{opt names(names)}}name the parameters, in the order of {cmd:e(parnames)}; files of Stata 14 have no names{p_end}
{synopt:{opt discard(#)}}drop the first {it:#} draws of each chain, for a burn-in that the file does not mark{p_end}
{synopt:{opt trim}}cut chains of different lengths to the shortest{p_end}
{synopt:{opt trust}}let R open a stanfit, stanreg or brmsfit, which can run code that is in the file{p_end}
{synopt:{opt to(format)}}{cmd:dta}, {cmd:dta-plain}, {cmd:mcmc.list}, {cmd:draws_df}, {cmd:draws_array}, {cmd:coda}, {cmd:stan-csv}, {cmd:netcdf}, {cmd:parquet}, {cmd:feather} or {cmd:csv}{p_end}
{synopt:{opt replace}}overwrite the file{p_end}
{synoptline}
{p2colreset}{...}


{title:Description}

{pstd}
{cmd:chains use} makes saved chains the active results, for any
{help bridge_postestimation:postestimation} that needs no model. It leaves the data alone. It reads
simulation datasets, .rds and .RData files, CODA text, Stan's CSV, ArviZ's netCDF, Parquet, Feather
and plain CSV. Several files are the chains of one model, and {it:file}{cmd:#}{it:name} chooses an
object in an .RData file. Files that record different models or data are refused.{p_end}

{pstd}
The chains are judged as a fit is: by R-hat, effective sample sizes and any recorded divergences. If
they fail, the reasons stand above every table, even under {cmd:quietly}.{p_end}

{pstd}
Give other programs' names as they stand, as in {cmd:{c -(}mu[1]{c )-}}. {cmd:{c -(}mu{c )-}} means all
of an array. In {cmd:r()} that name is {cmd:mu_1}.{p_end}

{pstd}
{cmd:chains save} writes the active draws. Without {opt to()}, the suffix gives the format: .dta, .rds
or .RData (an mcmc.list), .txt (CODA), .nc, .parquet, .feather or .csv. A note names whatever the
format cannot hold. It also serves after {opt saving()} has failed, since the fit stays active.{p_end}


{title:Examples}

{phang2}{cmd:. bridge chains save fit.csv, to(stan-csv) replace}{p_end}
{phang2}{cmd:. bridge chains use fit.csv}{p_end}


{title:Stored results}

{pstd}
A fit of {cmd:bridge} has all its results again, but no {cmd:e(sample)}. Other chains have
{cmd:e(nchains)}, {cmd:e(mcmcsize)}, {cmd:e(k)}, {cmd:e(warmup)} and {cmd:e(converged)}, and
{cmd:e(start)}, {cmd:e(thinning)} and {cmd:e(divergences)} if their file records them.{p_end}
