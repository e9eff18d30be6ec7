"""The worker that Stata and R talk to, the do-file runner, and the installer."""
