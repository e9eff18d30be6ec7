{smcl}
{* *! version 0.1.0}{...}
{viewerdialog bridge "dialog bridge"}{...}
{vieweralsosee "bridge evaluators" "help bridge_evaluators"}{...}
{vieweralsosee "bridge bayes" "help bridge_bayes"}{...}
{vieweralsosee "[BAYES] bayesmh" "help bayesmh"}{...}
{viewerjumpto "Syntax" "bridge##syntax"}{...}
{viewerjumpto "Description" "bridge##description"}{...}
{viewerjumpto "Options" "bridge##options"}{...}
{viewerjumpto "Setting up" "bridge##setup"}{...}
{viewerjumpto "Examples" "bridge##examples"}{...}
{viewerjumpto "Stored results" "bridge##results"}{...}
{title:Title}

{phang}
{bf:bridge} {hline 2} Fit bayesmh models on the mcmcbridge engine{p_end}


{marker syntax}{...}
{title:Syntax}

{p 8 16 2}
{cmd:bridge bayesmh} {depvar} [{indepvars}] {ifin} [{it:{help weight:fweight}}]{cmd:,}
{opt likel:ihood(model)} {opt prior(parameters, distribution)} [{it:options}]{p_end}

{p 8 16 2}
{cmd:bridge bayesmh} {depvar} {cmd:= (}{it:expression}{cmd:)} {ifin} [{it:{help weight:fweight}}]{cmd:,}
{opt likel:ihood(model)} {opt prior(parameters, distribution)} [{it:options}]{p_end}

{p 8 16 2}
{cmd:bridge bayesmh} {cmd:(}{it:equation}{cmd:)} {cmd:(}{it:equation}{cmd:)} ... {ifin} [{it:{help weight:fweight}}]{cmd:,}
{opt prior(parameters, distribution)} [{it:options}]{p_end}

{pstd}A regression command with default priors: see {help bridge_bayes:bridge bayes}{p_end}
{p 8 16 2}
{cmd:bridge bayes} [{cmd:,} {it:options}]{cmd::} {it:command}{p_end}

{pstd}Replay or save the active results{p_end}
{p 8 16 2}
{cmd:bridge} [{cmd:bayesmh}] [{cmd:,} {it:reporting_options}]{p_end}

{pstd}Continue the active results, with no new burn-in. A saved {opt source()} runs only with {opt trust}{p_end}
{p 8 16 2}
{cmd:bridge bayesmh,} {opt extend(#)} | {opt until(targets)} [{opt checkpoint()} {opt scheduler()} {it:reporting_options}]{p_end}

{pstd}Capture-recapture, default Bayes factors, and treatment effects by BART{p_end}
{p 8 16 2}
{cmd:bridge} {helpb bridge_bayesmark:bayesmark} | {helpb bridge_bayesfactor:bayesfactor} | {helpb bridge_bayesbart:bayesbart} ...{p_end}

{pstd}Summarise, test and compare: see {help bridge_postestimation:bridge postestimation}{p_end}
{p 8 16 2}
{cmd:bridge bayesstats} | {cmd:bayestest} | {cmd:bayesgraph} | {cmd:bayesreport} ...{p_end}

{pstd}Read and write other programs' chains: see {help bridge_chains:bridge chains}{p_end}
{p 8 16 2}
{cmd:bridge chains use} | {cmd:save} {it:file} ...{p_end}

{pstd}Check that bridge works in this Stata{p_end}
{p 8 16 2}
{cmd:bridge selftest}{p_end}

{synoptset 28 tabbed}{...}
{synopthdr}
{synoptline}
{syntab:Model}
{synopt:{opt likel:ihood(model)}}the distribution of the outcome{p_end}
{synopt:{opt prior(parameters, dist)}}a prior; repeat it until every parameter has one{p_end}
{synopt:{opt lleval:uator(program)}}your own log likelihood; see {help bridge_evaluators}{p_end}
{synopt:{opt eval:uator(program)}}your own log posterior{p_end}
{synopt:{opt def:ine(name: spec)}}name a linear combination or an expression; also {opt xbdefine()}{p_end}
{synopt:{opt re:ffects(varname)}}random intercepts; see also {help bridge_bayes##effects:latent terms} such as {cmd:U[g]}{p_end}
{synopt:{opt nocons:tant}}leave out the constant{p_end}
{synopt:{opt dryrun}}check the model and show its summary{p_end}
{syntab:Simulation}
{synopt:{opt mcmcs:ize(#)}}draws to keep from each chain; default 10000{p_end}
{synopt:{opt burn:in(#)}}burn-in; default 2500{p_end}
{synopt:{opt thin:ning(#)}}keep every #th draw; default 1{p_end}
{synopt:{opt nchains(#)}}chains, which run on all cores; default 1{p_end}
{synopt:{opt rseed(#)}}the seed; by default it follows from {helpb set seed}{p_end}
{synopt:{opt method(name)}}{cmd:auto}, {cmd:conjugate}, {cmd:independence}, {cmd:nuts}, {cmd:mixture} or {cmd:rwmh}{p_end}
{synopt:{opt init:ial(values)}}initial values; also {cmd:init}{it:#}{cmd:()}, {opt initall()}, {opt initrandom}, {opt nomleinitial} and {opt search()}{p_end}
{synopt:{opt block(parameters)}}tunes {cmd:method(rwmh)}, as do {opt scale()}, {opt covariance()} and {opt adaptation()}{p_end}
{synopt:{opt excl:ude(parameters)}}do not keep their draws{p_end}
{synopt:{opt dots}}show dots as the chain runs{p_end}
{syntab:Long runs}
{synopt:{opt until(targets)}}go on until {opt rhat(#)} and {opt ess(#)} hold, for at most {opt maxtime(seconds)} or {opt maxsize(#)} draws; {cmd:e(stopped)} says which{p_end}
{synopt:{cmd:checkpoint(}{it:file}[{cmd:, replace}]{cmd:)}}save the run as it goes; the same command carries on from there{p_end}
{synopt:{opt over(varname)}}a fit for each group, with equations named as by {cmd:suest}{p_end}
{synopt:{opt scheduler(address)}}run the chains or groups on a Dask cluster{p_end}
{syntab:Reporting}
{synopt:{opt clev:el(#)}}level of the credible intervals; default 95{p_end}
{synopt:{opt hpd}}highest posterior density intervals{p_end}
{synopt:{cmdab:sav:ing(}{it:filename}[{cmd:, replace}]{cmd:)}}save the simulation dataset, or {help bridge_chains:another format}{p_end}
{synopt:{opt batch(#)}}Stata's estimators of MCSE, as with {opt corrlag(#)} and {opt corrtol(#)}{p_end}
{synopt:{opt ef:orm}}show exponentiated coefficients{p_end}
{synopt:{opt show(parameters)}}choose the rows of the table; also {opt noshow()} and {opt showreffects}{p_end}
{synopt:{opt marglm:ethod(method)}}show {cmd:lmetropolis} or {cmd:hmean} in the header{p_end}
{synopt:{opt basel:evels}}also {opt allbaselevels}, {opt noemptycells}, {opt vsquish}, {opt nofvlabel}, {opt fvwrap()}, {opt fvwrapon()}, {opt nolstretch} and {opt noexpression}{p_end}
{synopt:{opt title(text)}}also {opt nomodelsummary}, {opt noheader}, {opt notable}, {opt initsummary}, {opt blocksummary} and {opt chainsdetail}{p_end}
{synoptline}
{p2colreset}{...}


{marker description}{...}
{title:Description}

{pstd}
Put {cmd:bridge} before a {helpb bayesmh} command. The engine compiles the model, chooses a sampler,
checks convergence and prints the usual table. Its draws differ from those of {cmd:bayesmh}, but the
posterior is the same. An option that it does not support is refused by name.{p_end}

{pstd}
Your data, their file name and their order are left alone. Break stops a run, and keeps the draws so far. A fit that has not
converged says so above its table, even under {cmd:quietly}, and sets {cmd:e(converged)} to 0; it is
not an error. Type {cmd:db bridge} for a dialog.{p_end}


{marker options}{...}
{title:Options}

{phang}
{opt likelihood()} takes {cmd:normal(}{it:var}{cmd:)}, {cmd:lognormal(}{it:var}{cmd:)},
{cmd:t(}{it:var, df}{cmd:)}, {cmd:exponential}, {cmd:logit}, {cmd:probit},
{cmd:binomial(}{it:n}{cmd:)}, {cmd:poisson}, {cmd:nbinomial(}{it:phi}{cmd:)}, {cmd:dexponential()}, {cmd:dbernoulli()},
{cmd:dbinomial()}, {cmd:dpoisson()}, {cmd:mvnormal()}, {cmd:ologit}, {cmd:oprobit}, {cmd:asymlaplaceq()}, {cmd:stexponential},
{cmd:stweibull()}, {cmd:stgamma()}, {cmd:stlognormal()}, {cmd:stloglogistic()} or {cmd:llf(}{it:expression}{cmd:)}.{p_end}

{phang}
{opt prior()} takes {cmd:normal}, {cmd:lognormal}, {cmd:t}, {cmd:laplace}, {cmd:cauchy},
{cmd:halfcauchy}, {cmd:uniform}, {cmd:beta}, {cmd:gamma}, {cmd:igamma}, {cmd:exponential}, {cmd:chi2},
{cmd:rayleigh}, {cmd:pareto}, {cmd:flat}, {cmd:jeffreys}, {cmd:density}, {cmd:logdensity},
{cmd:bernoulli}, {cmd:index}, {cmd:poisson}, {cmd:geometric}, {cmd:mvnormal} and its variants, {cmd:zellnersg},
{cmd:dirichlet}, {cmd:wishart} or {cmd:iwishart}, with the arguments that {cmd:bayesmh} gives them. It adds
{cmd:halfnormal(}{it:var}{cmd:)}, {cmd:halft(}{it:var, df}{cmd:)}, {cmd:lkj(}{it:d, eta}[{it:, scale}]{cmd:)},
{cmd:horseshoe(}{it:tau}{cmd:)} and {cmd:rhorseshoe(}{it:tau, scale, df}{cmd:)}; and {opt truncate(lower, upper)} may
follow any univariate prior. You may also write {cmd:normal(0, sd=10)} and
{cmd:gamma(2, rate=.1)}. Arguments and initial values may name scalars, elements of matrices and
returned results.{p_end}

{phang}
{opt saving()} keeps the draws for good. Without it they stay in a temporary file for as long as this
Stata runs, which is enough for {helpb estimates store} and for replay. If the draws of some results are
gone later, they are made again from their command and seed, provided that the same data are in memory.{p_end}


{marker setup}{...}
{title:Setting up}

{pstd}
The engine is the Python package mcmcbridge. With it installed, run {bf:mcmcbridge install stata} in a
terminal, which copies these files and records where the engine is. The engine starts anew for each
command, unless you have chosen a Python with {cmd:set python_exec} (see {help python}): then it stays
running. In batch mode on Windows only Python can start it. Two globals, best set in
{help profile.do}, change how it is reached:{p_end}

{synoptset 28}{...}
{synopt:{cmd:MCMCBRIDGE_ENGINE}}the full path of the {bf:mcmcbridge} command, as is needed after {cmd:net install}{p_end}
{synopt:{cmd:MCMCBRIDGE_TRANSPORT}}{cmd:files} never loads Python into Stata; {cmd:python} tries even one that Stata finds for itself{p_end}
{p2colreset}{...}


{marker examples}{...}
{title:Examples}

{phang2}{cmd:. sysuse auto}{p_end}
{phang2}{cmd:. set seed 14}{p_end}
{phang2}{cmd:. bridge bayesmh foreign mpg, likelihood(logit) prior({c -(}foreign:{c )-}, normal(0,100))}{p_end}
{phang2}{cmd:. estimates store small}{p_end}
{phang2}{cmd:. bridge bayesmh, extend(5000)}{p_end}
{phang2}{cmd:. bridge bayesmh, hpd saving(fit, replace)}{p_end}


{marker results}{...}
{title:Stored results}

{synoptset 24 tabbed}{...}
{syntab:Scalars}
{synopt:{cmd:e(N)}, {cmd:e(k)}}observations and parameters{p_end}
{synopt:{cmd:e(converged)}}1 if every check passed, otherwise 0{p_end}
{synopt:{cmd:e(lml)}, {cmd:e(lml_se)}}log marginal likelihood, and its Monte Carlo error{p_end}
{synopt:{cmd:e(lml_lm)}, {cmd:e(dic)}}Laplace-Metropolis estimate, and DIC{p_end}
{synopt:{cmd:e(arate)}, {cmd:e(eff_min)}}acceptance rate and efficiency; also {cmd:e(eff_avg)} and {cmd:e(eff_max)}{p_end}
{synopt:{cmd:e(mcmcsize)}, {cmd:e(seed)}}with {cmd:e(burnin)}, {cmd:e(thinning)}, {cmd:e(nchains)}, {cmd:e(clevel)} and {cmd:e(hpd)}{p_end}
{syntab:Macros}
{synopt:{cmd:e(cmd)}, {cmd:e(cmdline)}}{cmd:bridge}, and the command as typed{p_end}
{synopt:{cmd:e(method)}, {cmd:e(route)}}the sampler; {cmd:compiled}, {cmd:translated} or {cmd:callback}{p_end}
{synopt:{cmd:e(parnames)}}the parameters, in the order of {cmd:e(postvars)}{p_end}
{synopt:{cmd:e(filename)}}the simulation dataset{p_end}
{syntab:Matrices}
{synopt:{cmd:e(b)}, {cmd:e(V)}}posterior means and covariance; also {cmd:e(mean)} and {cmd:e(Cov)}{p_end}
{synopt:{cmd:e(cri)}}credible intervals, as two rows{p_end}
{synopt:{cmd:e(sd)}, {cmd:e(mcse)}}with {cmd:e(median)}, {cmd:e(ess)}, {cmd:e(rhat)} and {cmd:e(init)}{p_end}
{syntab:Functions}
{synopt:{cmd:e(sample)}}marks the estimation sample{p_end}
{p2colreset}{...}

{pstd}
{cmd:predict} and {cmd:margins} refuse these results: use {helpb bridge_postestimation:bridge bayespredict}
and {helpb bridge_postestimation:bridge bayesmargins}.{p_end}

{pstd}
{cmd:r(table)} holds the means, standard deviations and intervals. Table-making commands compute
p-values and intervals from {cmd:e(V)} as if the posterior were normal. Ask them for the posterior's
own: {cmd:esttab, cells("b sd cri[1] cri[2]")} or {cmd:coefplot, ci(cri)}.{p_end}
