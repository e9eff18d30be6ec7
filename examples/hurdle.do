* Cragg's hurdle model through an evaluator: whether people exercise, and if so for how long.
* The command is that of Marchenko (2016), "Bayesian analysis using Stata"; the data are simulated.
* Without Stata: mcmcbridge do examples/hurdle.do. In Stata, run it from this folder.

use ../fixtures/hurdle, clear
generate byte hours0 = hours == 0

capture program drop mychurdle2
program mychurdle2
    version 14
    args total amount takes_part lnsig
    tempname sd
    tempvar chance row
    scalar `sd' = exp(`lnsig')
    quietly {
        generate double `chance' = normal(`takes_part') if $MH_touse
        generate double `row' = ln(1 - `chance') if $MH_y1 <= 0
        replace `row' = ln(`chance') + ln(normalden($MH_y1, `amount', `sd')) ///
            - ln(normal(`amount' / `sd')) if $MH_y1 > 0
    }
    summarize `row' if $MH_touse, meanonly
    scalar `total' = cond(r(N) < $MH_n, ., r(sum))
end

set seed 14
bridge bayesmh (hours age) (hours0 commute), llevaluator(mychurdle2, parameters({lnsig})) ///
    prior({hours:} {hours0:} {lnsig}, flat)

display "Standard deviation of the hours, at the posterior mean: " %5.3f exp(_b[lnsig])
