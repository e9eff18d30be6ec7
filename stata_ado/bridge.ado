*! version 0.1.0  mcmcbridge for Stata: see help bridge
* This file carries text and data to the engine, and does what its messages ask.
* docs/protocol.md defines them. A user's text is only ever copied, never expanded.

program bridge
    version 14
    local caller = _caller()
    gettoken word : 0, parse(" ,")
    if `"`macval(word)'"' == "selftest" {
        bridge_selftest
        exit
    }
    set more off
    tempname held
    _return hold `held'
    macro drop BRIDGE_*
    global BRIDGE_line : copy local 0
    global BRIDGE_caller `caller'
    global BRIDGE_held `held'
    nobreak {
        capture noisily break Converse
        local code = _rc
        CleanUp
        if `code' _return restore `held'
    }
    exit `code'
end

program Converse
    tempvar touse chosen weight
    tempname in out returned
    global BRIDGE_touse `touse'
    global BRIDGE_chosen `chosen'
    global BRIDGE_weight `weight'
    global BRIDGE_in `in'
    global BRIDGE_out `out'
    MakeFolder
    Request
    bridge_transport start
    global BRIDGE_heard 0
    capture noisily Listen `returned'
    local code = _rc
    if `code' == 1 & "$BRIDGE_finished" != "1" {
        * The first Break asks for the draws so far. A second gives the run up.
        capture file close `in'
        capture file close `out'
        file open `out' using "$BRIDGE_folder/break", write text
        file close `out'
        capture noisily Listen `returned'
    }
    * Last of all, since reading a file clears r().
    if "$BRIDGE_returned" == "1" _return restore `returned'
    exit `code'
end

program Listen
    args returned
    local in $BRIDGE_in
    local out $BRIDGE_out
    while 1 {
        local number = $BRIDGE_heard + 1
        global BRIDGE_message "$BRIDGE_folder/engine-`number'.txt"
        bridge_transport await
        global BRIDGE_heard `number'
        file open `in' using "$BRIDGE_message", read text
        file read `in' heading
        file read `in' run
        file read `in' kind
        CheckOrigin `"`macval(heading)'"' `"`macval(run)'"'
        local replies = inlist("`kind'", "export", "sample", "seed", "lookup", "source", "evaluate", "stored")
        if `replies' Open `number' reply
        if "`kind'" == "done" {
            Field code
            global BRIDGE_finished 1
            continue, break
        }
        else if "`kind'" == "show" Show
        else if "`kind'" == "export" Export
        else if "`kind'" == "sample" Sample
        else if "`kind'" == "seed" file write `out' "uniform" _n %21x (runiform()) _n
        else if "`kind'" == "lookup" LookUp
        else if "`kind'" == "source" Source
        else if "`kind'" == "graph" Graph
        else if "`kind'" == "variables" quietly merge 1:1 _n using "$BRIDGE_folder/new.dta", nogenerate
        else if "`kind'" == "stored" Stored
        else if "`kind'" == "evaluate" Evaluate
        else if inlist("`kind'", "post", "update") Post
        else if "`kind'" == "return" {
            Return
            _return hold `returned'
            global BRIDGE_returned 1
        }
        file close `in'
        if `replies' Close
    }
    exit `code'
end

program MakeFolder
    tempfile stem
    global MCMCBRIDGE_RUNS = 0$MCMCBRIDGE_RUNS + 1
    global BRIDGE_run = subinstr(c(current_time), ":", "", .) + "_$MCMCBRIDGE_RUNS"
    * mkdir fails if the folder exists, so nothing in it is left from another run.
    mkdir "`stem'_$BRIDGE_run"
    global BRIDGE_folder "`stem'_$BRIDGE_run"
end

program Open
    args number kind
    file open $BRIDGE_out using "$BRIDGE_folder/host-`number'.txt", write text
    file write $BRIDGE_out "mcmcbridge 1" _n "$BRIDGE_run" _n "`kind'" _n
end

program Close
    file write $BRIDGE_out "end" _n
    file close $BRIDGE_out
end

program CheckOrigin
    args heading run
    if `"`macval(heading)'"' != "mcmcbridge 1" {
        display as error "The wrapper and the engine are of different versions."
        display as error "Run {bf:mcmcbridge install stata} again, then restart Stata."
        exit 499
    }
    if `"`macval(run)'"' != "$BRIDGE_run" {
        display as error "A stale file, left by another run, was found and not used. Try again."
        exit 499
    }
end

* Read the next field into the caller's locals: its name into key, and its text into the one named.
program Field
    args name
    file read $BRIDGE_in key
    if r(eof) {
        display as error "A message from the engine is cut short."
        exit 499
    }
    if "`key'" != "end" file read $BRIDGE_in value
    c_local key `key'
    c_local `name' `"`macval(value)'"'
end

program Request
    local line : copy global BRIDGE_line
    capture unab variables : _all
    local time : char _dta[_TStvar]
    local panel : char _dta[_TSpanel]
    if "`panel'" == "" local panel : char _dta[iis]
    if c(stata_version) < 16 local matsize = c(matsize)
    else local matsize = c(max_matdim)
    local out $BRIDGE_out
    Open 0 command
    file write `out' "host" _n "stata" _n "version" _n "0.1.0" _n "line" _n `"`macval(line)'"' _n
    file write `out' "folder" _n (c(pwd)) _n "filename" _n (c(filename)) _n
    file write `out' "base" _n (c(sysdir_base)) _n "type" _n (c(type)) _n "matsize" _n "`matsize'" _n
    file write `out' "release" _n "`c(stata_version)'" _n "macrolen" _n "`c(macrolen)'" _n
    file write `out' "variables" _n "`variables'" _n "time" _n "`time'" _n "panel" _n "`panel'" _n
    file write `out' "touse" _n "$BRIDGE_touse" _n "weight" _n "$BRIDGE_weight" _n
    NameDraws
    Close
end

program NameDraws
    if "`e(cmd)'" != "bridge" exit
    local names draws run cmdline origin
    foreach name of local names {
        mata: st_local("text", st_global("e(`name')"))
        file write $BRIDGE_out "e_`name'" _n `"`macval(text)'"' _n
    }
end

program Stored
    Field name
    if "`name'" == "_all" {
        quietly estimates dir
        file write $BRIDGE_out "names" _n "`r(names)'" _n
        exit
    }
    tempname active
    _estimates hold `active', restore nullok
    capture estimates restore `name'
    if _rc == 1 exit 1
    if _rc exit
    file write $BRIDGE_out "found" _n "`name'" _n
    NameDraws
end

program Show
    Field text
    while "`key'" != "end" {
        if "`key'" == "error" display as error "`text'"
        else if "`key'" == "piece" display as text "`text'" _continue
        else display as text "`text'"
        Field text
    }
end

program Export
    Field qualifiers
    Field expression
    Field names
    capture drop $BRIDGE_touse
    capture drop $BRIDGE_chosen
    capture drop $BRIDGE_weight
    quietly generate byte $BRIDGE_touse = 0
    _return restore $BRIDGE_held, hold
    capture noisily {
        quietly version $BRIDGE_caller: replace $BRIDGE_touse = 1 `macval(qualifiers)'
        quietly version $BRIDGE_caller: generate double $BRIDGE_weight = `macval(expression)'
    }
    local code = _rc
    if `code' == 1 exit 1
    if `code' {
        file write $BRIDGE_out "failed" _n "`code'" _n
        exit
    }
    preserve
    quietly keep `names' $BRIDGE_touse $BRIDGE_weight
    quietly save "$BRIDGE_folder/data.dta"
    restore
    quietly generate byte $BRIDGE_chosen = $BRIDGE_touse
end

program Graph
    preserve
    quietly use "$BRIDGE_folder/graph.dta", clear
    Field command
    while "`key'" != "end" {
        `command'
        bridge_transport pulse
        Field command
    }
    restore
end

program Sample
    Field names
    Field fitting
    global BRIDGE_fitting `fitting'
    quietly replace $BRIDGE_touse = $BRIDGE_chosen
    markout $BRIDGE_touse `names' $BRIDGE_weight, strok
    quietly replace $BRIDGE_touse = 0 if $BRIDGE_weight == 0
    Field rows
    while "`key'" != "end" {
        quietly replace $BRIDGE_touse = 0 in `rows'
        Field rows
    }
    quietly count if $BRIDGE_touse
    file write $BRIDGE_out "rows" _n %21x (r(N)) _n
end

program LookUp
    Field name
    Field number
    local out $BRIDGE_out
    tempname copy
    _return restore $BRIDGE_held, hold
    capture local exact = string(`number', "%21x")
    if _rc == 1 exit 1
    if !_rc file write `out' "scalar" _n "`exact'" _n
    capture local text : copy global `name'
    file write `out' "global" _n `"`macval(text)'"' _n
    capture confirm matrix `name'
    if _rc exit
    matrix `copy' = `name'
    forvalues i = 1/`=rowsof(`copy')' {
        file write `out' "row" _n
        forvalues j = 1/`=colsof(`copy')' {
            file write `out' %21x (`copy'[`i', `j']) " "
        }
        file write `out' _n
    }
end

* The text of a program in memory can only be had from a log of its listing.
program Source
    Field name
    capture findfile `name'.ado
    if !_rc file write $BRIDGE_out "file" _n (r(fn)) _n
    capture program list `name'
    if _rc exit
    file write $BRIDGE_out "listing" _n "`name'.log" _n
    if !c(noisily) exit
    tempname log
    capture log using "$BRIDGE_folder/`name'.log", text name(`log')
    if _rc exit
    local linesize = c(linesize)
    nobreak {
        set trace off
        set linesize 255
        program list `name'
        quietly log close `log'
        set linesize `linesize'
    }
end

program ReadMatrix
    args matrix rows columns
    Field cells
    local path "$BRIDGE_folder/`cells'"
    nobreak {
        mata: st_local("handle", strofreal(fopen(st_local("path"), "r")))
        capture noisily mata: st_matrix("`matrix'", colshape(fbufget(bufio(), `handle', "%8z", `rows' * `columns'), `columns'))
        local code = _rc
        mata: fclose(`handle')
    }
    if `code' exit `code'
    capture erase "`path'"
    if _rc == 1 exit 1
    Field names
    matrix rownames `matrix' = `names'
    Field names
    matrix colnames `matrix' = `names'
end

program Evaluate, sortpreserve
    tempvar result
    tempname prior total MH_b MH_p
    local arguments `result'
    Field value
    while !inlist("`key'", "point", "end") {
        if "`key'" == "global" global `name' : copy local value
        else if "`key'" == "matrix" {
            gettoken name size : value
            ReadMatrix ``name'' `size'
            global `name' ``name''
        }
        else if "`key'" == "predictor" {
            tempvar xb
            local predictors `predictors' `xb'
            local arguments `arguments' `xb'
            foreach name of local value {
                global `name' `xb'
            }
        }
        else if "`key'" == "argument" {
            if "`value'" == "prior" local arguments `arguments' `prior'
            else {
                tempname parameter
                local parameters `parameters' `parameter'
                local arguments `arguments' `parameter'
            }
        }
        else local `key' `value'
        Field value
    }
    if "`errors'" == "shown" local noise noisily
    if "`keeps'" == "1" {
        tempname active
        _estimates hold `active', restore nullok
        tempvar kept
        quietly generate long `kept' = _n
    }
    if "`effects'" != "" quietly merge 1:1 _n using "$BRIDGE_folder/effects.dta", nogenerate
    local place 0
    while "`key'" == "point" {
        SetPoint "`value'" "`predictors'" "`parameters'"
        local ++place
        foreach j of local effects {
            local xb : word `j' of `predictors'
            quietly replace `xb' = `xb' + __bridge`j'_`place'
            drop __bridge`j'_`place'
        }
        scalar `prior' = 0
        if "`style'" == "rows" quietly generate double `result' = .
        else scalar `result' = .
        capture `noise' quietly version $BRIDGE_caller: `program' `arguments'
        local code = _rc
        if `code' == 1 exit 1
        if "`keeps'" == "1" & !`code' {
            tempvar copy
            quietly generate double `copy' = `result'
            local kept `kept' `copy'
        }
        local form
        Total `result' `total'
        if `code' file write $BRIDGE_out "failed" _n "`code'" _n
        else file write $BRIDGE_out "`form'" _n %21x (scalar(`total')) " " %21x (scalar(`prior')) " " %21x (r(N)) _n
        if "`predictors'" != "" drop `predictors'
        bridge_transport pulse
        Field value
    }
    capture scalar drop `result'
    if "`keeps'" == "1" {
        preserve
        quietly keep if $BRIDGE_touse
        keep `kept'
        quietly save "$BRIDGE_folder/rows.dta"
        restore
    }
end

program SetPoint
    args numbers predictors parameters
    forvalues j = 1/$MH_bn {
        gettoken number numbers : numbers
        matrix $MH_b[1, `j'] = `number'
    }
    local j 0
    foreach xb of local predictors {
        local ++j
        quietly matrix score double `xb' = $MH_b if $BRIDGE_touse, equation(#`j')
    }
    local j 0
    foreach parameter of local parameters {
        local ++j
        gettoken number numbers : numbers
        scalar `parameter' = `number'
        matrix $MH_p[1, `j'] = `number'
    }
end

* An evaluator's result is a scalar, or a variable that holds each observation's share.
program Total
    args result total
    capture confirm variable `result', exact
    if _rc == 1 exit 1
    if _rc {
        scalar `total' = scalar(`result')
        c_local form total
        exit
    }
    c_local form rows
    quietly replace `result' = `result' * $BRIDGE_weight
    summarize `result' if $BRIDGE_touse, meanonly
    scalar `total' = cond(r(N) < $MH_n, ., r(sum))
    drop `result'
end

program Post, eclass
    tempname b V matrix
    Field value
    while "`key'" != "end" {
        * Text comes first, since a line is expanded even where its condition fails.
        if "`key'" == "macro" ereturn local `name' `"`macval(value)'"'
        else if "`key'" == "matrix" {
            gettoken name size : value
            if inlist("`name'", "b", "V") {
                ReadMatrix ``name'' `size'
                local estimates `estimates' ``name''
            }
            else {
                ReadMatrix `matrix' `size'
                ereturn matrix `name' = `matrix'
            }
        }
        else if "`key'" == "post" ereturn post `estimates', esample($BRIDGE_touse) obs(`value')
        else if "`key'" == "load" ereturn post `estimates'
        else if "`key'" == "name" local name `value'
        else ereturn scalar `name' = `value'
        Field value
    }
    global BRIDGE_fitting
end

program Return, rclass
    tempname matrix
    Field value
    while "`key'" != "end" {
        if "`key'" == "macro" return local `name' `"`macval(value)'"'
        else if "`key'" == "matrix" {
            gettoken name size : value
            ReadMatrix `matrix' `size'
            return matrix `name' = `matrix'
        }
        else if "`key'" == "name" local name `value'
        else return scalar `name' = `value'
        Field value
    }
end

program Forget, eclass
    ereturn clear
end

program CleanUp
    capture file close $BRIDGE_in
    capture file close $BRIDGE_out
    capture drop __bridge*
    if "$BRIDGE_fitting" == "1" Forget
    if "$BRIDGE_folder" != "" {
        * Without its request, a worker that is still running stops.
        capture erase "$BRIDGE_folder/host-0.txt"
        local files : dir "$BRIDGE_folder" files "*"
        foreach file of local files {
            capture erase "$BRIDGE_folder/`file'"
        }
        capture rmdir "$BRIDGE_folder"
    }
    if "$BRIDGE_python" == "1" & "$BRIDGE_finished" != "1" capture bridge_python stop
    macro drop BRIDGE_* MH_*
end
