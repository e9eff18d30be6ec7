{smcl}
{* *! version 0.1.0}{...}
{vieweralsosee "bridge" "help bridge"}{...}
{viewerjumpto "Syntax" "bridge_evaluators##syntax"}{...}
{viewerjumpto "Description" "bridge_evaluators##description"}{...}
{viewerjumpto "Routes" "bridge_evaluators##routes"}{...}
{viewerjumpto "Example" "bridge_evaluators##example"}{...}
{title:Title}

{phang}
{bf:bridge evaluators} {hline 2} Your own likelihood or posterior, as a Stata program{p_end}


{marker syntax}{...}
{title:Syntax}

{p 8 16 2}
{cmd:bridge bayesmh} {it:equations} {ifin} [{it:{help weight:fweight}}]{cmd:,}
{cmdab:lleval:uator(}{it:program}[{cmd:,} {it:suboptions}]{cmd:)} {opt prior()} [{it:{help bridge##options:options}}]{p_end}

{p 8 16 2}
{cmd:bridge bayesmh} {it:equations} {ifin} [{it:{help weight:fweight}}]{cmd:,}
{cmdab:eval:uator(}{it:program}[{cmd:,} {it:suboptions}]{cmd:)} [{it:{help bridge##options:options}}]{p_end}

{pstd}
{it:equations} is {depvar} [{indepvars}], or several such lists, each in parentheses and each with an
optional {cmd:, noconstant}.{p_end}

{synoptset 24}{...}
{synopthdr:suboptions}
{synoptline}
{synopt:{opt param:eters(list)}}more parameters, passed as scalars{p_end}
{synopt:{opt extravars(varlist)}}more variables; rows where one is missing are dropped{p_end}
{synopt:{opt passthru:opts(text)}}text for the program{p_end}
{synopt:{opt scalarlnden}}the program returns a total, so do not try the other form{p_end}
{synopt:{opt callback}}do not translate the program{p_end}
{synopt:{opt lower(parameter #)}}a limit, as is {opt upper()}{p_end}
{synopt:{opt source(filename)}}{it:program} is a function in this file of R or Python{p_end}
{synopt:{opt negate}}that function returns minus the log density{p_end}
{synoptline}
{p2colreset}{...}


{marker description}{...}
{title:Description}

{pstd}
The program is passed a name for its result, a variable for each equation's linear predictor, and a
scalar for each of {opt parameters()}. It either sets the result as a scalar, to the total, or
replaces it as a variable, with a value for each observation. In the second form {opt evaluator()}
is also passed, second, a scalar for the log prior. A missing result rejects the point.{p_end}

{pstd}
The globals are those of {help bayesmh evaluators}: {cmd:MH_touse}, {cmd:MH_n}, {cmd:MH_w},
{cmd:MH_y}, {cmd:MH_y1}, {cmd:MH_x1}, {cmd:MH_xb}, {cmd:MH_b}, {cmd:MH_p}, {cmd:MH_extravars},
{cmd:MH_passthruopts} and the rest.{p_end}

{pstd}
A function in R or Python is passed each linear predictor, each of {opt parameters()} and, if it has an
argument {bf:data}, the rows used. With no {it:equations} it is passed one vector of all the parameters,
or each by name if it has an argument for each.
It returns a total or a value for each row.{p_end}


{marker routes}{...}
{title:Routes}

{pstd}
{bf:Translated.} A program made of macros, scalars, {cmd:generate}, {cmd:replace}, {cmd:summarize},
{cmd:count}, branches, loops and calls to other such programs is compiled, and is then as fast as a
built-in model. Stata also evaluates it at some points before and after the run, and the two must
agree wherever the posterior has mass. To be read, a program in memory is listed on the screen. Under {cmd:quietly} it cannot be, so
keep it in an ado-file.{p_end}

{pstd}
{bf:Callback.} Any other program runs in Stata, about four times for every three draws. The output names
the line that prevented translation. Progress shows the effective sample size so far; about half of
the draws are effective, so {cmd:mcmcsize(2000)} is often enough.{p_end}


{marker example}{...}
{title:Example}

{phang2}{cmd:. program mylogit}{p_end}
{phang3}{cmd:args total xb}{p_end}
{phang3}{cmd:tempvar row}{p_end}
{phang3}{cmd:quietly generate double `row' = ln(invlogit((2*$MH_y - 1)*`xb')) if $MH_touse}{p_end}
{phang3}{cmd:summarize `row', meanonly}{p_end}
{phang3}{cmd:scalar `total' = cond(r(N) < $MH_n, ., r(sum))}{p_end}
{phang2}{cmd:. end}{p_end}
{phang2}{cmd:. sysuse auto}{p_end}
{phang2}{cmd:. bridge bayesmh foreign mpg, llevaluator(mylogit) prior({c -(}foreign:{c )-}, normal(0,100))}{p_end}
