"""Topic models, fitted by Gibbs sampling or EM."""
