*! version 0.1.0  mcmcbridge for Stata: calls to the shim. Stata 14 and 15 never load this file.

program bridge_python
    version 16
    args action
    if "`action'" == "load" {
        quietly findfile mcmcbridge_shim.py
        local shim `"`r(fn)'"'
        python: import os, sfi, sys; sys.path.insert(0, os.path.dirname(os.path.abspath(os.path.expanduser(sfi.Macro.getLocal("shim"))))); import mcmcbridge_shim; del sys.path[0]
    }
    else if "`action'" == "start" {
        python: import mcmcbridge_shim, sfi; sfi.Macro.setLocal("loaded", mcmcbridge_shim.VERSION)
        if "`loaded'" != "0.1.0" {
            display as error "The wrapper is version 0.1.0, and its Python part is `loaded'."
            display as error "Run {bf:mcmcbridge install stata} again, then restart Stata."
            exit 499
        }
        python: import mcmcbridge_shim; mcmcbridge_shim.start()
    }
    else if "`action'" == "wait" {
        python: import mcmcbridge_shim; mcmcbridge_shim.wait()
    }
    else {
        python: import mcmcbridge_shim; mcmcbridge_shim.stop()
    }
end
