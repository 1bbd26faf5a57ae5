# Prints the CPU seconds that gaston takes for the given folds, given the kinship, with REML refitted in each.
suppressMessages(library(gaston))
setThreadOptions(1)
setwd(commandArgs(TRUE)[1])
values <- readBin("values.bin", "double", 1e6)
kinship <- matrix(readBin("kinship.bin", "double", length(values)^2), length(values))
folds <- matrix(readBin("folds.bin", "integer", 1e8), length(values))
predicted <- matrix(0, nrow(folds), ncol(folds))
seconds <- system.time(for (again in seq_len(ncol(folds))) for (fold in unique(folds[, again])) {
  train <- folds[, again] != fold
  decomposed <- eigen(kinship[train, train], symmetric = TRUE)
  fit <- lmm.diago(values[train], eigenK = decomposed, verbose = FALSE)
  predicted[!train, again] <- c(fit$BLUP_beta) + fit$tau * kinship[!train, train] %*% fit$Py
})
writeBin(c(predicted), "peer.bin")
cat(seconds[["user.self"]] + seconds[["sys.self"]])
