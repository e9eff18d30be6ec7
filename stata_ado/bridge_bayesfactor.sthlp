{smcl}
{* *! version 0.1.0}{...}
{vieweralsosee "bridge" "help bridge"}{...}
{vieweralsosee "bridge postestimation" "help bridge_postestimation"}{...}
{title:Title}

{phang}
{bf:bridge bayesfactor} {hline 2} Default Bayes factors for t tests, tables, regression and ANOVA{p_end}


{title:Syntax}

{p 8 16 2}
{cmd:bridge bayesfactor ttest} {it:x} [{cmd:==} {it:#} | {cmd:==} {it:y}] {ifin} [{it:weight}] [{cmd:,} {it:options}]{p_end}

{p 8 16 2}
{cmd:bridge bayesfactor} {cmdab:tab:ulate} {it:rowvar} {it:colvar} {ifin} [{it:weight}]{cmd:,} {opt plan(plan)} [{it:options}]{p_end}

{p 8 16 2}
{cmd:bridge bayesfactor} {cmdab:tab:ulate} {it:#} {it:#} ... {cmd:\} {it:#} {it:#} ...{cmd:,} {opt plan(plan)} [{it:options}]{p_end}

{p 8 16 2}
{cmd:bridge bayesfactor} {cmdab:reg:ress} {depvar} {indepvars} {ifin} [{it:weight}] [{cmd:,} {it:options}]{p_end}

{p 8 16 2}
{cmd:bridge bayesfactor anova} {depvar} {it:terms} {ifin} [{it:weight}] [{cmd:,} {it:options}]{p_end}

{synoptset 24 tabbed}{...}
{synopthdr}
{synoptline}
{syntab:ttest}
{synopt:{opt by(groupvar)}}compare two groups, with one variance: the first less the second{p_end}
{synopt:{opt unp:aired}}take {it:x} and {it:y} as two samples; by default they are pairs{p_end}
{synopt:{opt mu(#)}}the null mean or difference; default 0{p_end}
{synopt:{opt null:interval(# #)}}an interval of effect sizes, with {cmd:.} for no limit{p_end}

{syntab:tabulate}
{synopt:{opt plan(plan)}}what the design fixed: {cmd:poisson} (nothing), {cmd:joint} (the total), {cmd:rows}, {cmd:cols} or {cmd:hypergeom} (both margins, 2 by 2){p_end}
{synopt:{opt conc:entration(#)}}of the prior, from 1 up; default 1{p_end}

{syntab:regress and anova}
{synopt:{opt mod:els(set)}}{cmd:all} (the default of regress), {cmd:withmain} (that of anova: an interaction needs its parts), {cmd:dropone}, {cmd:addone} or {cmd:full}{p_end}
{synopt:{opt drop:one}}the same as {cmd:models(dropone)}{p_end}
{synopt:{opt best(#)}}show and store the best {it:#}; by default 20 are shown and all are stored{p_end}

{syntab:anova}
{synopt:{opt rand:om(varlist)}}random factors; they and their interactions are in every model{p_end}
{synopt:{opt rscaler:andom(scale)}}of random terms; default {cmd:nuisance}, which is 1{p_end}
{synopt:{opt rscalee:ffects(list)}}of single terms, as in {cmd:rscaleeffects(a(wide) a#b(.3))}{p_end}

{syntab:All but tabulate}
{synopt:{opt rsc:ale(scale)}}of the prior: {cmd:medium} (the default), {cmd:wide}, {cmd:ultrawide} or a number{p_end}

{syntab:Draws}
{synopt:{cmd:draws}[{cmd:(}{it:#}{cmd:)}]}draw the effects from their posterior; default 10,000{p_end}
{synopt:{opt rseed(#)}, {opt nchains(#)}}the seed and the number of chains{p_end}
{synopt:{opt clev:el(#)}, {opt hpd}}the credible intervals{p_end}
{synopt:{opt sav:ing(file)}}save the draws; {cmd:saving(}{it:file}{cmd:, replace)} overwrites{p_end}
{synoptline}
{p2colreset}{...}
{pstd}{cmd:fweight}s are allowed.{p_end}


{title:Description}

{pstd}
The priors and defaults are those of R's BayesFactor package. A Bayes factor above 1 favours the model
in its row. The medium scale is .707 for a t test, .354 for a regression and .5 for fixed factors;
{cmd:wide} is 1.414 times that, and {cmd:ultrawide} twice. The figures use no seed, and the column
Error gives their relative numerical error.{p_end}

{pstd}
{opt nullinterval()} gives three rows: the interval against no effect, its complement against no effect,
and the first against the second, which is the test of an interval null.{p_end}

{pstd}
{cmd:regress} takes continuous variables, and {cmd:anova} takes factors, whose levels may be whole numbers
or text. Fractional levels need {cmd:i.}, as in {cmd:i.dose}. A fixed factor with one observation at most of its levels
is refused. Only the terms that are written are used, so write {cmd:a##b} for the interaction too.{p_end}

{pstd}
With {cmd:draws}, the draws become the active results in place of any fit, for
{help bridge_postestimation:postestimation} that needs no model. They come from the full model, or from
inside {opt nullinterval()}.{p_end}


{title:Examples}

{phang2}{cmd:. sysuse auto, clear}{p_end}
{phang2}{cmd:. bridge bayesfactor ttest mpg == 20}{p_end}
{phang2}{cmd:. bridge bayesfactor ttest mpg, by(foreign) nullinterval(-.2 .2)}{p_end}
{phang2}{cmd:. bridge bayesfactor tabulate rep78 foreign, plan(joint)}{p_end}
{phang2}{cmd:. bridge bayesfactor tabulate 50 48 \ 21 41, plan(cols)}{p_end}
{phang2}{cmd:. bridge bayesfactor regress mpg weight length turn, best(5)}{p_end}
{phang2}{cmd:. bridge bayesfactor anova mpg foreign, random(rep78) draws rseed(1)}{p_end}
{phang2}{cmd:. bridge bayestest interval {c -(}mpg_std:1.foreign{c )-}, lower(0)}{p_end}


{title:Stored results}

{pstd}
A single comparison stores {cmd:r(bf)}, {cmd:r(logbf)} and {cmd:r(error)}. {cmd:r(bf)} is missing past 1e307.
All store {cmd:r(N)}; {cmd:ttest} adds {cmd:r(t)}, {cmd:r(df)} and {cmd:r(d)}, {cmd:regress} adds {cmd:r(r2)}, and
{cmd:anova} adds {cmd:r(logbf_random)}, of the random terms against the constant.{p_end}

{pstd}
The comparisons are the rows of {cmd:r(factors)}, {cmd:r(models)} or {cmd:r(dropone)}, and {cmd:r(inclusion)} weighs the models
with each term against those without. {cmd:r(model1)} to {cmd:r(model20)} spell out the best models. Where there
are more models than a matrix can hold, give {opt best()}. {cmd:r(summary)} describes the draws.{p_end}
