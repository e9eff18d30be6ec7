* How common is a rare infection, if none of 20 people tested has it?
* The two models are those of Marchenko (2016), "Bayesian analysis using Stata".
* Without Stata: mcmcbridge do examples/betabinomial.do

clear
set obs 1
generate y = 0
set seed 14

* The exact posterior is beta(2,40), with mean .0476.
bridge bayesmh y, likelihood(dbinomial({theta},20)) prior({theta}, beta(2,20))
estimates store beta

* The infection is rarer than 1 in 10 with probability .926.
bridge bayestest interval {theta}, upper(.1)
bridge bayesstats summary {theta}, hpd

* A power prior gives half weight to an earlier study, which found 1 case in 15.
* The exact posterior is beta(1.5,28), with mean .0508.
bridge bayesmh y, likelihood(dbinomial({theta},20)) ///
    prior({theta}, density(sqrt(binomialp(15,1,{theta}))))
estimates store power

* The log Bayes factor is exactly .485.
bridge bayesstats ic power beta
bridge bayestest model power beta

* Stata's method gives 2.3, since it does not normalise the power prior.
bridge bayesstats ic power beta, marglmethod(lmetropolis)
bridge bayestest model power beta, marglmethod(lmetropolis)
