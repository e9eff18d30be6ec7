"""The default Bayes factors of Jeffreys, Zellner and Siow, and of Gunel and Dickey."""
