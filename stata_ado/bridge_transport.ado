*! version 0.1.0  mcmcbridge for Stata: start the engine, and wait for its messages

program bridge_transport
    version 14
    args action
    if "`action'" == "start" Start
    else if "`action'" == "await" Await
    else if "`action'" == "choose" {
        Choose
        c_local transport `transport'
    }
    else Pulse
end

* A Python that Stata finds for itself may crash it, and unsaved data would be lost.
program Choose
    local transport files
    if c(stata_version) >= 16 & "$MCMCBRIDGE_TRANSPORT" != "files" {
        capture local executable = c(python_exec)
        local is_set_up = `"`macval(executable)'"' != ""
        local is_only_way = c(os) == "Windows" & c(mode) == "batch"
        if `is_set_up' | `is_only_way' | "$MCMCBRIDGE_TRANSPORT" == "python" local transport python
    }
    c_local transport `transport'
end

program Start
    tempname file
    local engine : copy global MCMCBRIDGE_ENGINE
    if `"`macval(engine)'"' == "" {
        local engine mcmcbridge
        capture findfile bridge_engine.txt
        if !_rc {
            file open `file' using `"`r(fn)'"', read text
            file read `file' engine
            file close `file'
        }
    }
    global BRIDGE_engine : copy local engine
    global BRIDGE_python 0
    Choose
    if "`transport'" == "python" {
        capture bridge_python load
        if _rc == 1 exit 1
        global BRIDGE_python = _rc == 0
    }
    if $BRIDGE_python bridge_python start
    else if c(os) == "Windows" LaunchOnWindows
    else Launch
end

* The engine's path is read from a file, so the shell never takes it for code.
program Launch
    tempname file
    local engine : copy global BRIDGE_engine
    file open `file' using "$BRIDGE_folder/engine.txt", write text
    file write `file' `"`macval(engine)'"' _n
    file close `file'
    file open `file' using "$BRIDGE_folder/launch.sh", write text
    file write `file' `"cd "$BRIDGE_folder" || exit"' _n
    file write `file' "unset PYTHONHOME PYTHONPATH" _n "IFS= read -r engine <engine.txt" _n
    file write `file' "(" (char(34)) (char(36)) "engine" (char(34))
    file write `file' " worker . >log.txt 2>&1; : >exited) </dev/null >/dev/null 2>&1 &" _n
    file close `file'
    quietly shell sh "$BRIDGE_folder/launch.sh"
end

program LaunchOnWindows
    if c(mode) == "batch" {
        display as error "In batch mode on Windows, Stata starts no other program."
        display as error "bridge then needs Stata 16 or later with Python set up: see {help python}."
        exit 499
    }
    tempname file
    local engine : copy global BRIDGE_engine
    local engine : subinstr local engine "%" "%%", all
    file open `file' using "$BRIDGE_folder/launch.bat", write text
    file write `file' "@echo off" _n "chcp 65001 >nul" _n "set PYTHONHOME=" _n "set PYTHONPATH=" _n
    file write `file' `""`macval(engine)'" worker "%~dp0." >"%~dp0log.txt" 2>&1"' _n
    file write `file' `"echo.>"%~dp0exited""' _n
    file close `file'
    winexec cmd /c ""$BRIDGE_folder/launch.bat""
end

program Await
    local waited 0
    global BRIDGE_silence 0
    Pulse
    while !fileexists("$BRIDGE_message") {
        if fileexists("$BRIDGE_folder/exited") | $BRIDGE_silence > 120000 {
            if !fileexists("$BRIDGE_message") Died
        }
        else if $BRIDGE_python bridge_python wait
        else {
            local pause = min(1 + int(`waited' / 20), 50)
            sleep `pause'
            local waited = `waited' + `pause'
            global BRIDGE_silence = $BRIDGE_silence + `pause'
            Pulse
        }
    }
end

* The worker keeps making this file and Stata keeps erasing it, so each knows that the other lives.
program Pulse
    if !fileexists("$BRIDGE_folder/pulse") exit
    global BRIDGE_silence 0
    capture erase "$BRIDGE_folder/pulse"
    if _rc == 1 exit 1
end

program Died
    local engine : copy global BRIDGE_engine
    display as error "The mcmcbridge engine could not start, or stopped before it had finished:"
    display as error _asis `"  `macval(engine)'"'
    if fileexists("$BRIDGE_folder/log.txt") noisily type "$BRIDGE_folder/log.txt"
    display as error "If it has moved, run {bf:mcmcbridge install stata} again in a terminal."
    exit 499
end
