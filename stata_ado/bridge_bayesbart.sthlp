{smcl}
{* *! version 0.1.0}{...}
{vieweralsosee "bridge" "help bridge"}{...}
{vieweralsosee "bridge postestimation" "help bridge_postestimation"}{...}
{title:Title}

{phang}
{bf:bridge bayesbart} {hline 2} Treatment effects by Bayesian additive regression trees{p_end}


{title:Syntax}

{p 8 16 2}
{cmd:bridge bayesbart} {depvar} {indepvars} {ifin}{cmd:,} {opt tr:eatment(varname)} [{it:options}]{p_end}

{synoptset 22 tabbed}{...}
{synopthdr}
{synoptline}
{syntab:Model}
{synopt:{opt tr:eatment(varname)}}2 to 10 treatments, as text or whole numbers; required{p_end}
{synopt:{opt con:trol(level)}}the control, by number or label; default is the base level{p_end}
{synopt:{opt pop:ulation}}average over the population that the rows were sampled from{p_end}
{synopt:{opt likel:ihood(name)}}{cmd:normal} or {cmd:probit}; default is {cmd:probit} for an outcome of 0 and 1{p_end}
{synopt:{opt trees(#)}}trees for the level of the outcome; default is 50{p_end}
{synopt:{opt effecttr:ees(#)}}trees for each treatment's effect; default is 20{p_end}
{syntab:Simulation}
{synopt:{opt nchains(#)}}default is 4{p_end}
{synopt:{opt mcmcs:ize(#)}}draws kept from each chain; default is 250{p_end}
{synopt:{opt burn:in(#)}}default is 100 to 450, more with fewer rows{p_end}
{synopt:{opt thin:ning(#)}}default is 1 to 8, more with fewer rows{p_end}
{synopt:{opt rseed(#)}}random-number seed; {opt seed(#)} is the same{p_end}
{synopt:{opt dots}}show dots; {opt nodots} is the default{p_end}
{syntab:Reporting, also on replay}
{synopt:{opt sav:ing(file)}}save the draws and the trees; add {cmd:, replace} to overwrite{p_end}
{synopt:{it:others}}{opt clevel()}, {opt hpd}, {opt batch()}, {opt corrlag()}, {opt corrtol()}, {opt title()}, {opt nofvlabel}, {opt notable} and {opt noheader}; see {helpb bridge}{p_end}
{synoptline}
{p2colreset}{...}

{pstd}
Afterwards:{p_end}

{p 8 16 2}
{cmd:bridge bayespredict} {it:newvars} {ifin}{cmd:,} {cmd:mean}|{cmd:median}|{cmd:std}|{cmd:cri} [{opt tr:eatment(level)} {cmd:mu}|{opt eff:ect}|{opt prop:ensity}]{p_end}

{p 8 16 2}
{cmd:bridge bayesbart inclusion}{p_end}

{p 8 16 2}
{cmd:bridge bayesbart dependence} [{it:varlist}] {ifin} [{cmd:,} {opt eff:ect} {opt np:oints(#)} {opt nr:ows(#)} {opt clevel(#)} {opt hpd}]{p_end}

{p 8 16 2}
{cmd:bridge bayesgraph inclusion}|{cmd:dependence} ...{p_end}


{title:Description}

{pstd}
{cmd:bayesbart} fits a causal forest: sums of trees for the level of the outcome and for each
treatment's effect, adjusted for the propensity score. List the confounders, with {cmd:i.} before
unordered ones; the trees find curves and interactions. The engine needs its {cmd:bart} extra:
in a terminal, {cmd:mcmcbridge doctor} prints the command that adds it.{p_end}

{pstd}
{cmd:ATE} is a treatment's average effect against the control, {cmd:ATET} that on those who had
it, and {cmd:POmean} the mean outcome if all had it. For a binary outcome these are probabilities and
their differences. They are chains, for {cmd:bayesstats summary}, {cmd:bayestest interval},
{cmd:bayesgraph} and {cmd:bayesreport}. A run that has not converged says so. If you chose no sizes, it
is first made longer.{p_end}

{pstd}
{cmd:bayespredict} works on any rows that have the covariates. It predicts the outcome under the row's
own treatment, or under {opt treatment()}. {opt mu} leaves out the noise, {opt effect} gives the row's
effect against the control, and {opt propensity} its chance of the treatment.{p_end}

{pstd}
{cmd:inclusion} shows each covariate's importance for the predictions, and how often the trees split on it.
{cmd:dependence} sets a covariate to
each of {opt npoints()} values in all rows, and averages the expected outcome under each treatment, or
with {opt effect} the effects. With more rows than {opt nrows()}, 1,000 by default, a curve's shape
comes from that many.{p_end}


{title:Examples}

{phang2}{cmd:. sysuse auto}{p_end}
{phang2}{cmd:. bridge bayesbart mpg weight length, treatment(foreign) rseed(1)}{p_end}
{phang2}{cmd:. bridge bayestest interval {c -(}ATE:1.foreign{c )-}, upper(0)}{p_end}
{phang2}{cmd:. bridge bayespredict gain, mean effect}{p_end}
{phang2}{cmd:. bridge bayesbart inclusion}{p_end}
{phang2}{cmd:. bridge bayesbart dependence weight, npoints(5)}{p_end}
{phang2}{cmd:. bridge bayesgraph dependence}{p_end}


{title:Stored results}

{pstd}
{cmd:e(b)} and {cmd:e(V)} are the posterior means and covariances. There are also {cmd:e(sample)},
{cmd:e(N)}, {cmd:e(converged)}, {cmd:e(seed)}, {cmd:e(sd)}, {cmd:e(median)}, {cmd:e(cri)}, {cmd:e(rhat)},
{cmd:e(inclusion)}, {cmd:e(treatment)}, {cmd:e(control)} and {cmd:r(table)}. The tables and graphs
store {cmd:r(inclusion)} and {cmd:r(dependence)}.{p_end}
