*! version 0.1.0  mcmcbridge for Stata: what predict and margins run after bridge
* Left to themselves, they would take the linear index at the posterior means for the prediction.

program bridge_predict
    version 14
    display as error "predict and margins do not work after bridge, since they would ignore the model and its draws."
    display as error "Use {bf:bridge bayespredict} or {bf:bridge bayesmargins}: see {help bridge_postestimation}."
    exit 321
end
