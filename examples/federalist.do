* Did Hamilton use the word "may" more often than Madison? The counts, in blocks of about 200
* words, are from Mosteller and Wallace (1963), "Inference in an authorship problem", JASA 58.
* Without Stata: mcmcbridge do examples/federalist.do

clear
set obs 509
generate hamilton = _n <= 247
generate double h = hamilton - 247/509
generate uses = (_n > 128) + (_n > 195) + (_n > 227) + (_n > 241) + (_n > 245) + (_n > 246)
replace uses = (_n > 403) + (_n > 466) + (_n > 495) + (_n > 503) + (_n > 507) + (_n > 508) ///
    if !hamilton
set seed 1788

bridge bayesmh uses h, likelihood(poisson) ///
    prior({uses:_cons}, normal(0, sd=10)) prior({uses:h}, normal(0, sd=2.5))
estimates store poisson
bridge bayestest interval {uses:h}, lower(0)
bridge bayesstats ppvalues @variance @max @zeros

* The variance is mu + mu^2/phi. A size cannot be negative, so its prior is half a Cauchy.
bridge bayesmh uses h, likelihood(nbinomial({phi})) ///
    prior({uses:_cons}, normal(0, sd=10)) prior({uses:h}, normal(0, sd=2.5)) ///
    prior({phi}, cauchy(0, 5))
estimates store negbin
bridge bayestest interval {uses:h}, lower(0)
bridge bayesstats ppvalues @variance @max @zeros
bridge bayesstats summary (ratio: exp({uses:h})), hpd

bridge bayesstats loo poisson negbin
bridge bayesstats waic poisson negbin
