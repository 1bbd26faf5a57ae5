# Prints the seconds that rrBLUP takes from markers in memory to GBLUP with standard errors.
suppressMessages(library(rrBLUP))
arguments <- commandArgs(TRUE)
lines <- as.integer(arguments[2])
markers <- as.integer(arguments[3])
setwd(arguments[1])
calls <- matrix(readBin("calls.bin", "integer", lines * markers, size = 1), lines, byrow = TRUE) - 1
values <- readBin("values.bin", "double", lines)
seconds <- system.time(fit <- mixed.solve(values, K = A.mat(calls, min.MAF = 0), SE = TRUE))[["elapsed"]]
writeBin(c(fit$u, fit$u.SE^2), "peer.bin")
cat(seconds)
