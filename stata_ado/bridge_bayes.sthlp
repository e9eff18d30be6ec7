{smcl}
{vieweralsosee "bridge" "help bridge"}{...}
{vieweralsosee "[BAYES] bayes" "help bayes"}{...}
{title:Title}

{phang}
{bf:bridge bayes} {hline 2} Regression commands with default priors{p_end}


{title:Syntax}

{p 8 16 2}{cmd:bridge bayes} [{cmd:,} {it:options}]{cmd::} {it:command} {depvar} [{indepvars}] {ifin} [{it:{help weight:fweight}}] [{cmd:,} {it:its_options}]{p_end}

{pstd}
{it:command} is {cmd:regress}, {cmd:mvreg}, {cmd:logit}, {cmd:logistic}, {cmd:probit}, {cmd:cloglog}, {cmd:binreg},
{cmd:glm}, {cmd:poisson}, {cmd:nbreg}, {cmd:zip}, {cmd:zinb}, {cmd:tpoisson}, {cmd:ologit}, {cmd:oprobit},
{cmd:mlogit}, {cmd:clogit}, {cmd:tobit}, {cmd:intreg}, {cmd:truncreg}, {cmd:hetregress}, {cmd:betareg},
{cmd:heckman}, {cmd:streg}, {cmd:qreg}, {cmd:churdle} or {cmd:var}; or with random effects {cmd:mixed}, {cmd:melogit},
{cmd:meprobit}, {cmd:mecloglog}, {cmd:mepoisson}, {cmd:menbreg}, {cmd:meologit}, {cmd:meoprobit}, {cmd:meglm}, {cmd:xtreg},
{cmd:xtlogit}, {cmd:xtprobit}, {cmd:xtologit} or {cmd:xtoprobit}.{p_end}

{synoptset 28}{...}
{synopthdr}
{synoptline}
{synopt:{opt prior(parameters, dist)}}replace the default of some parameters{p_end}
{synopt:{opt normalpr:ior(sd)}}standard deviation of the normal priors; default 100{p_end}
{synopt:{opt igammapr:ior(# #)}}shape and scale for variances; default .01 and .01{p_end}
{synopt:{opt iwishartpr:ior(df [matrix])}}an inverse Wishart for a covariance matrix{p_end}
{synopt:{opt statapriors}}all of Stata's default priors exactly, with no rescaling{p_end}
{synopt:{opt weakprior}}scaled Cauchy priors, which give an answer under separation{p_end}
{synopt:{opt nosandwich}}for {cmd:qreg}, Stata's intervals, which are too short in the tails{p_end}
{synopt:{opt sigma(#)}}for {cmd:qreg}, a fixed scale{p_end}
{synopt:{opt minnconjprior}}for {cmd:var}, the default; also {opt minniwishprior}, {opt minnjeffprior} and {opt minnfixedcovprior}{p_end}
{synopt:{opt or}}odds ratios; also {opt irr}, {opt rrr}, {opt rr}, {opt hr}, {opt nohr}, {opt tratio}, {opt eform} and {opt coefficients}{p_end}
{synopt:{opt gibbs}}with {opt blocksize()} and {opt noblocking}, sets the blocks of {cmd:method(rwmh)}{p_end}
{synopt:{opt restubs(names)}}name the random effects of each level{p_end}
{synopt:{opt showre:ffects}}show them; also {opt melabel}, {opt nomesummary} and {opt nogroup}{p_end}
{synopt:{opt remargl}}accepted, as is {opt noisily}, and not needed{p_end}
{synopt:{it:others}}those of {help bridge##syntax:bridge bayesmh} for simulation and reporting{p_end}
{synoptline}
{p2colreset}{...}


{title:Description}

{pstd}
Parameters have the names that {helpb bayes} gives them. Results are stored as by
{help bridge##results:bridge bayesmh}, and {help bridge_postestimation:postestimation} is the same. An option
that is not supported is refused by name.{p_end}

{pstd}
Stata's defaults are not vague on every scale. Where one would dominate the data, as normal(0,10000)
does for prices in dollars, it is widened, and the model summary marks it as rescaled. A prior that you
wrote is never changed. Standard deviations of random effects have half-t priors that are scaled to the
data, and their correlations are uniform. Parameters in which the likelihood levels off, such as
{cmd:lnalpha}, {cmd:athrho} and an inflation equation, have narrower priors than Stata's.
{opt statapriors} gives Stata's defaults exactly, for repeating a published run.{p_end}

{pstd}
{opt weakprior} centres and scales the inputs before it forms their squares and products, also those that
you generated, so their origins and units do not matter. Coefficients are reported for your own variables.{p_end}

{pstd}
The likelihood of {cmd:qreg} is only a working one, so the draws of its coefficients are adjusted to the
sandwich covariance of Yang, Wang and He (2016), with a margin for small samples. The table, {cmd:e(V)}, saved
draws and predictions all have it. {opt nosandwich} leaves the draws as Stata does.{p_end}


{marker effects}{...}
{title:Random effects}

{pstd}
Levels are written as for {helpb mixed}, with {opt covariance()} and {cmd:_all: R.}{it:varname}. In
{cmd:bridge bayesmh}, use {opt reffects()}, a factor whose prior has parameters of its own, or latent terms:
{cmd:U[g]}, {cmd:c.x#U1[g]}, {cmd:UU[a>b]}, and in braces within an expression. All mix equally well, with no
{opt block()}. The effects are saved with the draws. Prediction uses them for known groups, and draws
those of new groups from their prior.{p_end}


{title:Examples}

{phang2}{cmd:. sysuse auto}{p_end}
{phang2}{cmd:. bridge bayes: regress price mpg}{p_end}
{phang2}{cmd:. bridge bayes, weakprior or: logit foreign mpg}{p_end}
{phang2}{cmd:. bridge bayes, melabel: mixed mpg weight || rep78:}{p_end}
