# Usage: Rscript association.R FOLDER. Prints the CPU seconds of the kinship, its eigenvectors and the exact scan.
suppressMessages(library(gaston))
setwd(commandArgs(TRUE))
RcppParallel::setThreadOptions(1)
x <- read.bed.matrix("a", verbose = FALSE)
values <- readBin("values.bin", "double", nrow(x))
# Centre, and scale all markers alike, for VanRaden's kinship.
x@mu <- 2 * x@p
x@sigma <- rep(sqrt(mean(2 * x@p * (1 - x@p))), ncol(x))
standardize(x) <- "mu_sigma"
spent <- system.time({
  vectors <- eigen(GRM(x), symmetric = TRUE)
  tests <- association.test(x, values, method = "lmm", test = "wald", eigenK = vectors)
})
writeBin(c(tests$beta, tests$sd), "peer.bin")
cat(sum(spent[1:2]))
