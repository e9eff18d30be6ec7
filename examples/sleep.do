* Does one drug give more sleep than another? The hours that ten patients gained on each are from
* Student (1908), "The probable error of a mean", Biometrika 6, as R's dataset sleep has them.
* Without Stata: mcmcbridge do examples/sleep.do

clear
set obs 10
matrix hours = (.7, -1.6, -.2, -1.2, -.1, 3.4, 3.7, .8, 0, 2 \ ///
    1.9, .8, 1.1, .1, -.1, 4.4, 5.5, 1.6, 4.6, 3.4)
generate double first = hours[1, _n]
generate double second = hours[2, _n]

bridge bayesfactor ttest second == first
display "BF10 = " %5.2f r(bf)

* Does the answer hang on the prior?
foreach scale in wide ultrawide {
    quietly bridge bayesfactor ttest second == first, rscale(`scale')
    display "`scale': " %5.2f r(bf)
}

* A negligible effect against one that matters
bridge bayesfactor ttest second == first, nullinterval(-.2 .2)

* How large is it?
bridge bayesfactor ttest second == first, draws rseed(1908)
bridge bayestest interval {delta}, lower(.5)
