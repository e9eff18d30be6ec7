* Does job training raise earnings? In these simulated data it adds 2 for those under 35 and 1 for
* the rest. The young and those who earned little enrol most, so trainees earn less on average.
* Without Stata: mcmcbridge do examples/training.do

clear
set seed 1986
set obs 300
generate age = 20 + floor(30 * runiform())
generate before = rnormal(20, 4)
generate shoe = rnormal(42, 2)
generate trained = runiform() < invlogit((20 - before) / 4 + (35 - age) / 15)
generate gain = 1 + (age < 35)
generate earnings = before * .6 + 8 - (age - 45)^2 / 200 + gain * trained + rnormal(0, 2)
summarize gain

bridge bayesbart earnings age before shoe, treatment(trained)
bridge bayestest interval {ATET:1.trained}, lower(1)

* Shoe size is noise, and has the least importance. Earlier earnings act through the propensity.
bridge bayesbart inclusion
bridge bayesbart dependence age, effect npoints(4)

bridge bayespredict own, mean effect
summarize own if age < 35
summarize own if age >= 35
