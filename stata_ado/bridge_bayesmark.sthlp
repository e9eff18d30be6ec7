{smcl}
{* *! version 0.1.0}{...}
{vieweralsosee "bridge" "help bridge"}{...}
{vieweralsosee "bridge postestimation" "help bridge_postestimation"}{...}
{title:Title}

{phang}
{bf:bridge bayesmark} {hline 2} Capture-recapture and known-fate models, as in Program MARK{p_end}


{title:Syntax}

{p 8 16 2}
{cmd:bridge bayesmark} {it:type} {cmd:using} {it:file}{cmd:.inp} [{it:if}] [{it:in}] [{cmd:,} {it:options}]{p_end}

{p 8 16 2}
{cmd:bridge bayesmark} {it:type} {it:historyvar} [{it:if}] [{it:in}] [{it:fweight}] [{cmd:,} {it:options}]{p_end}

{pstd}
{it:type} is {cmd:cjs}, for live recaptures, or {cmd:knownfate}.{p_end}

{synoptset 28}{...}
{synopthdr}
{synoptline}
{synopt:{opt gr:oups(names)}}the names, or the number, of a file's columns of frequencies; or the variable that holds the group{p_end}
{synopt:{opt cov:ariates(names)}}the names of a file's other columns{p_end}
{synopt:{opt freq:uencies(varlist)}}counts, a variable for each group; negative for animals that were not released{p_end}
{synopt:{opt int:ervals(# ...)}}the length of each interval; survival is then for one unit of time{p_end}
{synopt:{opt force}}take histories that look like live-dead pairs for live captures{p_end}
{synopt:{opt phi(terms)}, {opt p(terms)}}the models of survival and detection for {cmd:cjs}; constant by default{p_end}
{synopt:{opt s(terms)}}the model of survival for {cmd:knownfate}{p_end}
{synopt:{cmdab:timev:ar(}{it:name}{cmd::} {it:# ...}{cmd:)}}a covariate of time; may be repeated{p_end}
{synopt:{opt stand:ardize}}centre and scale the continuous covariates, those of {cmd:timevar()} too{p_end}
{synopt:{cmd:hyper(}[{it:label}{cmd::}] {it:betas}{cmd:)}}a normal hyperdistribution; may be repeated; suboptions {opt mean(terms)}, {opt ar1} and {opt gamma(shape rate)}{p_end}
{synopt:{opt corr:elate(labels)}}correlate the betas of some hyperdistributions, first with first and so on{p_end}
{synopt:{opt corrmatrix(matrix)}}the correlations of all betas in {cmd:hyper()}, written with parameters{p_end}
{synopt:{opt prior(priorspec)}}replace a default prior, as in {help bridge:bayesmh}{p_end}
{synopt:{cmd:method(rwmh)}}MARK's random walk: one parameter at a time, tuned to accept 40 to 45%{p_end}
{synopt:{opt tuning(#)}}its iterations of tuning, 4,000 by default; {cmd:burnin(1000)} follows them{p_end}
{synopt:{opt perc:entiles(# ...)}}default {cmd:2.5 5 10 20 50 80 90 95 97.5}{p_end}
{synoptline}
{p2colreset}{...}

{pstd}
The simulation and reporting options of {help bridge:bridge bayesmh} are allowed too, apart from {opt over()}.{p_end}


{title:Description}

{pstd}
{it:terms} is a variable list of {cmd:time}, {cmd:group} and covariates, with factor operators. {cmd:time} and
{cmd:group} are factors, and {cmd:c.time} is a trend, as are {cmd:Time} and, if no variable has that name, {cmd:T}.
The largest term of factors takes the place of the
constant, so that {cmd:phi(time)} has a beta for each interval. {cmd:phi(time, constant)} has a constant
and contrasts.{p_end}

{pstd}
Each beta is normal on the logit scale, with mean 0 and standard deviation 1.75. The real parameters
follow the betas: {cmd:{c -(}phi{c )-}}, {cmd:{c -(}phi[2]{c )-}} or {cmd:{c -(}phi[male,2]{c )-}}, at the means of any continuous
covariates. {cmd:phi[}{it:t}{cmd:]} is survival from occasion {it:t} to the next, and {cmd:p[}{it:t}{cmd:]} is detection at
occasion {it:t}. All {help bridge_postestimation:postestimation} applies, apart from predictions.{p_end}

{pstd}
{cmd:hyper(phi)} makes the betas of {cmd:phi} normal, with the mean {cmd:{c -(}mu_phi{c )-}} and the standard deviation
{cmd:{c -(}sigma_phi{c )-}}. The mean is normal with standard deviation 100, the precision is gamma with shape and
rate 0.001, and a correlation is uniform from -1 to 1.{p_end}


{title:Examples}

{pstd}
{cmd:dipper.inp} is in the folder {cmd:fixtures} of mcmcbridge's source.{p_end}

{phang2}{cmd:. bridge bayesmark cjs using dipper.inp, groups(male female) rseed(1)}{p_end}
{phang2}{cmd:. estimates store constant}{p_end}
{phang2}{cmd:. bridge bayesmark cjs using dipper.inp, groups(male female) timevar(flood: 0 1 1 0 0 0) phi(i.flood) rseed(1)}{p_end}
{phang2}{cmd:. bridge bayesstats summary (loss: {c -(}phi[1]{c )-} - {c -(}phi[2]{c )-})}{p_end}
{phang2}{cmd:. bridge bayesstats ic constant .}{p_end}
{phang2}{cmd:. bridge bayesmark cjs using dipper.inp, groups(male female) phi(time) hyper(phi) rseed(1)}{p_end}


{title:Stored results}

{pstd}
Those of {help bridge:bridge bayesmh}, with the macro {cmd:e(occasions)} and the matrices {cmd:e(mode)} and
{cmd:e(percentiles)}. In matrices, {cmd:phi[2]} is named {cmd:phi_2}. After {cmd:using}, no observation is in
{cmd:e(sample)}.{p_end}
