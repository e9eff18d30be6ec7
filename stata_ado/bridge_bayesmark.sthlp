{smcl}
