*! version 0.1.0  mcmcbridge for Stata: check each fact about Stata that bridge relies on

program bridge_selftest
    version 14
    tempname estimates
    local state = c(rngstate)
    _estimates hold `estimates', restore nullok
    preserve
    global MCMCBRIDGE_FAILED 0
    local transport : copy global MCMCBRIDGE_TRANSPORT
    nobreak {
        capture noisily break Checks
        local code = _rc
        capture program drop bridge_probe
        capture program drop bridge_probe_rows
        set rngstate `state'
        global MCMCBRIDGE_TRANSPORT `transport'
        local failed $MCMCBRIDGE_FAILED
        global MCMCBRIDGE_FAILED
    }
    if `code' exit `code'
    if `failed' {
        display as error "`failed' failed. Please report the lines above, with the output of {bf:about}."
        exit 9
    }
    display as text "All checks passed."
end

program Checks
    clear
    quietly set obs 60
    quietly generate double x = (_n - 30) / 10
    quietly generate byte g = 1 + mod(_n, 3)
    quietly generate byte y = mod(_n * _n, 7) < 2 + x / 2
    Arithmetic
    Functions
    Variables
    Macros
    Plumbing
    DefineProbe
    bridge_transport choose
    global MCMCBRIDGE_TRANSPORT files
    if c(os) != "Windows" | c(mode) != "batch" {
        Fits "by files"
        Afterwards
        OwnCommands
    }
    if c(stata_version) < 16 exit
    if "`transport'" == "files" {
        display as text "  Python was not tried, since bridge works by files here: see {help bridge##setup}."
        exit
    }
    global MCMCBRIDGE_TRANSPORT python
    capture noisily bridge_python load
    if _rc display as text "  Python did not load, for the reason above. bridge will work by files."
    else {
        Fits "by Python"
        if c(os) == "Windows" & c(mode) == "batch" {
            Afterwards
            OwnCommands
        }
    }
end

program Check
    gettoken fact test : 0
    local holds 0
    capture local holds = `macval(test)'
    if `holds' == 1 display as text "  ok      `fact'"
    else {
        display as error "  FAILED  `fact'"
        global MCMCBRIDGE_FAILED = $MCMCBRIDGE_FAILED + 1
    }
end

program Near
    gettoken fact rest : 0
    gettoken expected test : rest
    Check "`fact'" abs(`test' - (`expected')) < 1e-11
end

program Arithmetic
    Check "^ binds tighter than negation, and runs from left to right" -2^2 == -4 & 2^3^2 == 64 & 2^-1 == .5
    Check "missing is the largest number, and true" . > 1e300 & . == . & (. & 1) & !. == 0
    Check "arithmetic on missing is missing" missing(0 * .) & missing(. - .)
    Check "there is no infinity" missing(1 / 0) & missing(ln(0)) & missing(1 / exp(800))
    Check "outside its domain a function is missing" missing(sqrt(-1)) & missing((-8)^(1 / 3)) & missing(lnnormalden(0, 0, -1))
    Check "exp() underflows to zero" exp(-800) == 0 & missing(ln(normalden(40)))
    Check "1 - normal(9) rounds to zero" missing(ln(1 - normal(9)))
    Check "cond() takes missing for true" cond(., 1, 2) == 1 & cond(., 1, 2, 3) == 3
    Check "min() and max() skip missing values" min(., 2) == 2 & max(., 2) == 2
    Check "inrange() is false for missing, and open at a missing end" !inrange(., 0, .) & inrange(5, 0, .)
    Check "round() sends halves up, and int() cuts towards zero" round(-2.5) == -2 & round(2.5) == 3 & int(-2.5) == -2
    Check "mod() has the sign of the divisor" mod(-1, 3) == 2
end

program Functions
    Near "normalden(x, sd)" .17603266338214976 normalden(1, 2)
    Near "lnnormalden(x, mean, sd)" -1.737085713764618 lnnormalden(2, 1, 2)
    Near "lnnormal(z)" -53.23128515051248 lnnormal(-10)
    Near "gammaden(shape, scale, location, x)" .11409269311472421 gammaden(2, 3, 1, 3)
    Near "igammaden(shape, scale, x)" .251021430166983 igammaden(2, 3, 2)
    Near "betaden(a, b, x)" 1.6875 betaden(2, 3, .25)
    Near "tden(df, t)" .20674833578317203 tden(3, 1)
    Near "ttail(df, t)" .19550110947788527 ttail(3, 1)
    Near "chi2den(df, x)" .20755374871029736 chi2den(3, 2)
    Near "chi2tail(df, x)" .5724067044708798 chi2tail(3, 2)
    Near "exponentialden(scale, x)" .3032653298563167 exponentialden(2, 1)
    Near "binomial(n, k, p) is the lower tail" .3125 binomial(4, 1, .5)
    Near "binomialtail(n, k, p) includes k" .9375 binomialtail(4, 1, .5)
    Near "cloglog(p)" -.36651292058166435 cloglog(.5)
end

program Variables
    quietly generate share = .1
    Check "generate stores a float unless told otherwise" share[1] == cond(c(type) == "float", float(.1), .1)
    quietly generate float small = 1
    quietly replace small = .1
    Check "replace never widens a float" small[1] == float(.1)
    quietly generate byte whole = 1.9
    Check "an integer type cuts fractions off" whole[1] == 1
    quietly replace whole = .1
    Check "replace widens a byte to the default type" whole[1] == share[1]
    quietly generate double step = 1 if _n == 1
    Check "generate leaves other rows missing" missing(step[2]) & missing(step[0])
    quietly replace step = step[_n - 1] + 1 if _n > 1
    Check "replace goes row by row" step[60] == 60
    summarize step if 0, meanonly
    Check "with no rows r(N) and r(sum) are zero" r(N) == 0 & r(sum) == 0 & missing(r(mean))
    tempname name
    scalar `name' = 2
    quietly generate `name' = 3
    Check "a variable beats a scalar, and means its first row" `name' == 3 & scalar(`name') == 2
    drop share small whole step `name'
end

program Macros
    local negative = -2
    Check "a macro is text, so its sign stays outside a power" `negative'^2 == -4
    local third = 1 / 3
    Check "a macro holds a number to 16 digits" abs(`third' - 1 / 3) < 1e-15
    local text = char(36) + "HOME " + char(96) + "x" + char(39)
    local copied : copy local text
    Hand handed `"`macval(copied)'"'
    local size : length local handed
    Check "copy local, macval() and c_local leave text unexpanded" `size' == 9
end

program Hand
    args name text
    c_local `name' `"`macval(text)'"'
end

program Plumbing
    Check "%21x is exact" string(3, "%21x") == "+1.8000000000000X+001" & string(., "%21x") == "+1.0000000000000X+3ff"
    quietly Speaks
    Check "capture noisily does not undo an outer quietly" `noisy' == 0
    local more = c(more)
    SetsMore
    Check "set more ends with its program" "`more'" == c(more)
    tempfile file
    quietly save "`file'"
    capture mkdir "`file'"
    local code = _rc
    Check "mkdir fails where the name is taken" `code' != 0
    tempname held b
    quietly count
    _return hold `held'
    quietly count if 0
    _return restore `held', hold
    Check "_return hold keeps r()" r(N) == 60
    matrix `b' = J(1, 3, 2)
    matrix colnames `b' = one:_cons two:2.g two:_cons
    quietly matrix score double score = `b', equation(#2)
    Check "matrix score reads equations and factor variables" score[1] == 4 & score[2] == 2
    drop score
end

program Speaks
    capture noisily local noisy = c(noisily)
    c_local noisy `noisy'
end

program SetsMore
    if c(more) == "on" set more off
    else set more on
end

program DefineProbe
    tempfile source
    tempname file
    file open `file' using "`source'", write text
    file write `file' "program bridge_probe" _n "args total xb" _n "tempvar row" _n
    file write `file' "generate double " (char(96)) "row" (char(39)) " = ln(invlogit((2 * y - 1) * " (char(96)) "xb" (char(39)) "))" _n
    file write `file' "summarize " (char(96)) "row" (char(39)) ", meanonly" _n
    file write `file' "scalar " (char(96)) "total" (char(39)) " = cond(r(N) < " (char(36)) "MH_n, ., r(sum))" _n "end" _n
    file write `file' "program bridge_probe_rows" _n "args row xb" _n
    file write `file' "replace " (char(96)) "row" (char(39)) " = ln(invlogit((2 * y - 1) * " (char(96)) "xb" (char(39)) "))" _n "end" _n
    file close `file'
    capture program drop bridge_probe
    capture program drop bridge_probe_rows
    run "`source'"
end

program Fits
    args way
    tempfile file
    tempname stored first called
    sort g
    quietly save "`file'"
    local filename = c(filename)
    local model bayesmh y x i.g if x < 2.5, prior({y:}, normal(0, 9)) mcmcsize(600)
    set seed 1
    quietly bridge `model' likelihood(logit)
    * Under version 14, e(b) cannot stand in a scalar expression.
    matrix `first' = e(b)
    Check "`way': e() and r(table) are posted" e(cmd) == "bridge" & e(N) == 54 & colsof(`first') == 5 & colsof(r(table)) == 5
    local order : sortedby
    Check "`way': the data, their name and their order are left alone" c(k) == 3 & c(changed) == 0 & c(filename) == "`filename'" & "`order'" == "g"
    quietly count if e(sample)
    Check "`way': e(sample) marks the rows used" r(N) == 54
    local run = e(run)
    quietly estimates store `stored'
    set seed 1
    quietly bridge `model' likelihood(logit)
    Check "`way': set seed repeats a run" e(run) == "`run'"
    bridge `model' llevaluator(bridge_probe) nomodelsummary noheader notable
    Check "`way': a program's listing is read, and its translation agrees with Stata" e(route) == "translated"
    quietly bridge `model' llevaluator(bridge_probe, callback)
    matrix `called' = e(b)
    Check "`way': an evaluator is called back" e(route) == "callback" & abs(`called'[1, 1] - `first'[1, 1]) < .1
    quietly estimates restore `stored'
    capture bridge
    local code = _rc
    Check "`way': stored results replay" `code' == 0 & e(run) == "`run'"
    tempfile saved
    quietly bridge chains save "`saved'.csv"
    quietly bridge chains use "`saved'.csv"
    erase "`saved'.csv"
    Check "`way': ereturn post needs no matrices" e(cmdname) == "chains" & e(run) == "`run'"
    quietly estimates drop `stored'
end

program Afterwards
    tempname stored
    quietly generate byte pair = (_n + mod(_n, 2)) / 2
    quietly bridge bayes, mcmcsize(600) rseed(1): clogit y x, group(pair)
    local used = e(N)
    quietly count if e(sample)
    Check "replace in a range takes rows out of e(sample)" r(N) == `used' & `used' < 60
    quietly bridge bayes, mcmcsize(600) rseed(1): mixed x || g:
    Check "an equation's name may hold a dot" colsof(e(mean)) == 3
    quietly bridge bayesstats summary {U0}
    Check "an equation's name may hold brackets" rowsof(r(summary)) == 3
    quietly bridge bayesmh y x, llevaluator(bridge_probe_rows, callback) prior({y:}, normal(0, 9)) mcmcsize(400) rseed(1)
    quietly bridge bayesstats waic
    Check "an evaluator's rows are saved, and e() outlives it" r(p_waic) > 1 & r(p_waic) < 4 & e(N) == 60
    quietly bridge bayesmh y x U[g], llevaluator(bridge_probe_rows, callback) prior({y:} {U}, normal(0, 9)) mcmcsize(20) burnin(20) method(rwmh) rseed(1)
    quietly bridge bayesmh, extend(5)
    Check "random effects are merged into a predictor, and leave no variable" e(mcmcsize) == 25 & c(k) == 4
    quietly bridge bayes, mcmcsize(600) rseed(1): logit y x
    quietly estimates store `stored'
    quietly bridge bayesstats summary
    Check "a column's name may hold a space" colsof(r(summary)) >= 6
    quietly bridge bayesstats ic `stored'
    Check "stored results are found" rowsof(r(ic)) == 1
    erase "`e(draws)'"
    capture bridge bayesstats ic `stored'
    local code = _rc
    Check "lost draws are made again" `code' == 0 & e(N) == 60
    capture count if _est_`stored'
    Check "a variable marks the sample of stored results" r(N) == 60
    quietly estimates dir
    local names `r(names)'
    Check "estimates dir lists them" "`names'" != ""
    quietly estimates drop `stored'
    quietly bridge bayespredict chance, mean
    Check "merge by _n adds a variable and no rows" _N == 60 & chance[60] > 0 & chance[60] < 1
    drop chance pair
    capture bridge bayesgraph diagnostics {y:x}, name(bridge_probe)
    local code = _rc
    capture graph drop bridge_probe
    Check "twoway and graph combine draw a page" `code' == 0
end

* What Stata's own commands make of the results.
program OwnCommands
    tempfile draws
    tempname b
    tempvar index
    quietly bridge bayes, mcmcsize(600) rseed(1) saving("`draws'"): logit y x
    matrix `b' = e(b)
    local run = e(run)
    capture predict `index'
    local code = _rc
    Check "predict refuses" `code' == 321
    capture margins, dydx(x)
    local code = _rc
    Check "margins refuses" `code' != 0
    capture estimates replay
    local code = _rc
    Check "estimates replay shows the results, and leaves them" `code' == 0 & e(run) == "`run'"
    if c(stata_version) >= 17 {
        capture local collection = c(collect_current)
        capture version 17: etable, name(bridge_probe) replace
        local code = _rc
        capture version 17: collect set `collection'
        capture version 17: collect drop bridge_probe
        Check "etable makes a table" `code' == 0
    }
    preserve
    capture use "`draws'", clear
    local code = _rc
    capture summarize eq1_p1 [fweight = _frequency], meanonly
    Check "saving() writes to a tempfile, and Mata reads a matrix" `code' == 0 & abs(r(mean) - `b'[1, 1]) < 1e-9
    restore
    if c(stata_version) >= 16 {
        capture version 16: bridge bayes, mcmcsize(600) rseed(1): logit y x if _n > colsof(e(b))
        local code = _rc
        Check "if runs under the caller's version" `code' == 0 & e(N) == 58
    }
end
