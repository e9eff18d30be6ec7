* Cragg's hurdle model as users write it: with plain logs, and a test for rows that went missing.
program hurdle_ll
    version 14
    args total amount takes_part lnsig
    tempname sd
    tempvar row
    scalar `sd' = exp(`lnsig')
    quietly generate double `row' = normal(`takes_part') if $MH_touse
    quietly replace `row' = log(1 - `row') if $MH_y1 <= 0 & $MH_touse
    quietly replace `row' = log(`row') + log(normalden($MH_y1, `amount', `sd')) ///
        - log(normal(`amount' / `sd')) if $MH_y1 > 0 & $MH_touse
    summarize `row' if $MH_touse, meanonly
    if r(N) < $MH_n {
        scalar `total' = .
        exit
    }
    scalar `total' = r(sum)
end
