* Did the flood of 1983 lower the survival of dippers? Run this from the project's folder.
local birds "cjs using fixtures/dipper.inp, groups(male female) rseed(1)"

quietly bayesmark `birds'
estimates store constant

quietly bayesmark `birds' phi(time)
estimates store yearly

bayesmark `birds' timevar(flood: 0 1 1 0 0 0) phi(i.flood)
estimates store flood
bayesstats summary (loss: {phi[1]} - {phi[2]})
bayestest model constant yearly flood

* How much does survival vary from year to year?
bayesmark `birds' phi(time) hyper({phi:})
