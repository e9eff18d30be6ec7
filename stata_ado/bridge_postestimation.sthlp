{smcl}
{vieweralsosee "bridge" "help bridge"}{...}
{title:Title}

{phang}
{bf:bridge postestimation} {hline 2} Summaries, graphs, tests, prediction and model comparison{p_end}


{title:Syntax}

{p 8 16 2}{cmd:bridge bayesstats summary} [{it:specs}] [{cmd:using} {it:file}] [{cmd:,} {opt clevel(#)} {opt hpd} {opt batch(#)} {opt mode} {opt perc:entiles(numbers)} {it:shared}]{p_end}
{p 8 16 2}{cmd:bridge bayesstats ess} [{it:specs}] [{cmd:using} {it:file}] [{cmd:,} {it:shared}]{p_end}
{p 8 16 2}{cmd:bridge bayesstats grubin} [{it:specs}] [{cmd:using} {it:file}] [{cmd:,} {opt sort} {it:shared}]{p_end}
{p 8 16 2}{cmd:bridge bayesstats geweke} [{it:specs}] [{cmd:using} {it:file}] [{cmd:,} {opt first(#)} {opt last(#)} {it:shared}]{p_end}
{p 8 16 2}{cmd:bridge bayestest interval} {it:subject} [{cmd:using} {it:file}]{cmd:,} {opt l:ower(#[, inclusive])} {opt u:pper(#[, inclusive])} [{it:shared}]{p_end}
{p 8 16 2}{cmd:bridge bayestest interval} {cmd:(}{it:test}{cmd:)} {cmd:(}{it:test}{cmd:)} ... [{cmd:,} {opt joint} {it:shared}]{p_end}

{p 8 16 2}{cmd:bridge bayesstats ic} [{it:names}] [{cmd:,} {opt basem:odel(name)} {opt bayesf:actor} {opt diconly} {opt marglm:ethod(method)}]{p_end}
{p 8 16 2}{cmd:bridge bayestest model} [{it:names}] [{cmd:,} {opt prior(numbers)} {opt marglm:ethod(method)}]{p_end}
{p 8 16 2}{cmd:bridge bayesstats loo} [{it:names}] [{cmd:,} {opt point:wise}]{p_end}
{p 8 16 2}{cmd:bridge bayesstats waic} [{it:names}] [{cmd:,} {opt point:wise}]{p_end}

{p 8 16 2}{cmd:bridge bayespredict} {it:newvar} {ifin}{cmd:,} {opt mean} [{opt mcse(newvar)}] | {opt median} | {opt std} [{opt mu}]{p_end}
{p 8 16 2}{cmd:bridge bayespredict} {it:low} {it:high} {ifin}{cmd:,} {opt cri} [{opt mu} {opt clevel(#)} {opt hpd}]{p_end}
{p 8 16 2}{cmd:bridge bayespredict} {c -(}_ysim{c )-} {it:statistics} {ifin}{cmd:,} {opt sav:ing(file[, replace])}{p_end}
{p 8 16 2}{cmd:bridge bayesreps} {it:stub}{cmd:*} {ifin}{cmd:,} {opt nreps(#)}{p_end}
{p 8 16 2}{cmd:bridge bayesstats ppvalues} [{it:statistics}] {ifin} [{cmd:using} {it:file}]{p_end}
{p 8 16 2}{cmd:bridge bayesmargins} {ifin} [{cmd:,} {opt at(var=(values) ...)} {opt atmeans} {opt pred:icted} {opt diff:erence} {opt clevel(#)} {opt hpd}]{p_end}

{pstd}
These take {opt rseed(#)}, and work on the data in memory, which may be new. After {cmd:llf()} or an
evaluator, give {opt sim:ulate(expression)}, such as {cmd:rpoisson(exp({c -(}y:{c )-}))}, and for the
outcome's mean {opt expected(expression)}. A statistic is {cmd:@mean}, {cmd:@sum}, {cmd:@variance}, {cmd:@sd}, {cmd:@min}, {cmd:@max},
{cmd:@median}, {cmd:@skewness}, {cmd:@kurtosis} or {cmd:@zeros}, or in full
{cmd:(top: @max({c -(}_resid{c )-}))}. {cmd:bayesmargins} gives expected values, averaged over the
rows or at the means, and their differences from the first setting. {opt outcome(name)} chooses among
several outcomes, and {opt category(level)} a level of an ordered or multinomial one.{p_end}

{pstd}
{opt mean} is the mean over draws of the expected value, with no simulation noise. It is missing,
with a note, where that is infinite or does not exist. For an ordered or multinomial outcome it
gives each level's probability: {cmd:p} makes {cmd:p_low}, {cmd:p_high} and so on, or give a name
for each level. {opt median}, {opt std} and {opt cri} are of simulated outcomes, or with {opt mu} of
the expected value.{p_end}

{pstd}
{opt noreff:ects} leaves the random effects out, and {opt reff:ects(names)} keeps only some. For a
new group the mean is averaged over the prior of its effects, and intervals hold their spread.
A prediction or margin that
the data cannot estimate, as in an empty cell, is missing, and a note says why.{p_end}

{p 8 16 2}{cmd:bridge bayesgraph} {it:kind} [{it:specs}] [{cmd:using} {it:file}] [{cmd:,} {opt name(name)} {opt sav:ing(picture[, replace])} {opt skip(#)} {opt chains(numlist)} {opt bychain} {opt sepchains}]{p_end}
{p 8 16 2}{cmd:bridge bayesreport using} {it:page.html} [{cmd:,} {opt replace} {opt title(text)} {opt clevel(#)} {opt hpd}]{p_end}

{pstd}
{it:kind} is {opt diag:nostics}, {cmd:trace}, {cmd:ac} (with {opt lags(#)} and {opt ci}), {opt hist:ogram},
{opt kdens:ity} (with {opt show(first|second|both|none)}), {cmd:cusum}, {cmd:matrix}, {cmd:rank}, {cmd:prior}, {cmd:ppcheck} or
{opt int:erval} (with {opt clevel(#)} and {opt hpd}). The graph is Stata's own, for {helpb graph export}.
{it:picture} is a .png, .svg or .pdf file that the engine draws.{p_end}

{pstd}
{it:specs} are parameters in braces, {cmd:_loglikelihood}, {cmd:_logposterior}, and expressions in
parentheses, which may have a label and a colon in front. {it:file} holds {help bridge_chains:saved chains}.
{it:names} are those of {helpb estimates store}, {cmd:.} for the active fit, or {cmd:_all}.
{cmd:ic} and {cmd:model} take {opt chains()} and {opt sepchains} too.{p_end}

{pstd}
The {it:shared} options are {opt skip(#)}, {opt chains(numlist)}, {opt showre:ffects} and {opt noleg:end}; and, but for
{cmd:grubin} and {cmd:geweke}, {opt sepchains}, {opt corrlag(#)} and {opt corrtol(#)}.{p_end}


{title:Description}

{pstd}
These follow {helpb bayesstats} and {helpb bayestest}, for results of {helpb bridge}. {cmd:grubin} also
shows the split rank-normalised R-hat and a multivariate factor. {cmd:geweke} compares the means of
the first tenth and the last half of each chain.{p_end}

{pstd}
The log marginal likelihood is an accurate estimate; {cmd:marglmethod(lmetropolis)} gives Stata's, and
{cmd:marglmethod(hmean)} the harmonic mean. A Bayes factor that rests on an improper prior which the
models do not share is missing. Fits to different rows or outcomes are not compared.{p_end}

{pstd}
{cmd:loo} is leave-one-out cross-validation by Pareto-smoothed importance sampling. It and {cmd:waic}
need the data of the fit in memory, in the same order. An evaluator that was called back
must give a value for each observation, and is called again. One in a {opt source()} file is run only with {opt trust}.
For several fits they add the differences, with standard errors, and stacking weights.{p_end}


{title:Examples}

{phang2}{cmd:. sysuse auto}{p_end}
{phang2}{cmd:. quietly bridge bayesmh foreign mpg, likelihood(logit) prior({c -(}foreign:{c )-}, normal(0,100))}{p_end}
{phang2}{cmd:. bridge bayesstats summary (odds: exp({c -(}foreign:mpg{c )-})), hpd}{p_end}
{phang2}{cmd:. bridge bayestest interval {c -(}foreign:mpg{c )-}, lower(0)}{p_end}
{phang2}{cmd:. bridge bayesstats loo}{p_end}


{title:Stored results}

{pstd}
{cmd:e()} is left alone. In {cmd:r()}, {cmd:summary}, {cmd:interval}, {cmd:ppvalues} and {cmd:bayesmargins} store the matrix
{cmd:r(summary)}, {cmd:model} stores {cmd:r(test)}, and {cmd:grubin} {cmd:r(Rc)}, {cmd:r(rhat)},
{cmd:r(Rc_max)} and {cmd:r(mpsrf)}. Each other command stores a matrix of its own name. For one fit,
{cmd:loo} stores {cmd:r(elpd_loo)}, {cmd:r(p_loo)} and {cmd:r(looic)}, and {cmd:waic} their like.
Where some fit has several chains, the first column of {cmd:r(ic)} and {cmd:r(test)} counts them.
{cmd:return list} shows the rest.{p_end}
