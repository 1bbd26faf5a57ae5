# Writes gaston_folds.csv: held-out GBLUP for calls.csv and values.csv in 21 folds, with REML refitted in each.
# Usage, from this folder: Rscript make_fold_peers.R
suppressMessages(library(gaston))
values <- read.csv("values.csv")
kinship <- tcrossprod(scale(as.matrix(read.csv("calls.csv", row.names = 1))[values$line, ], scale = FALSE))
kinship <- kinship / mean(diag(kinship))
values$fold <- seq_len(nrow(values)) %% 21 + 1
for (fold in 1:21) {
  train <- values$fold != fold
  fit <- lmm.diago(values$value[train], eigenK = eigen(kinship[train, train]), verbose = FALSE, tol = 1e-10)
  values$predicted[!train] <- signif(c(fit$BLUP_beta) + fit$tau * kinship[!train, train] %*% fit$Py, 8)
}
write.csv(values[c("line", "fold", "predicted")], "gaston_folds.csv", row.names = FALSE, quote = FALSE)
