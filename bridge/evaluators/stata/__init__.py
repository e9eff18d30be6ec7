"""A small part of Stata's programming language, for evaluators and do-files alike."""
