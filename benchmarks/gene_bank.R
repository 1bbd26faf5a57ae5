# From a PLINK file to predictions, reliability and U, with gaston's reader, BLAS and rrBLUP.
suppressMessages({library(gaston); library(rrBLUP)})
setwd(commandArgs(TRUE)[1])
bed <- read.bed.matrix("a", verbose = FALSE)
values <- readBin("values.bin", "double", nrow(bed))
training <- seq_along(values)
across <- matrix(0, length(values), nrow(bed))
own <- numeric(nrow(bed))
for (markers in split(seq_len(ncol(bed)), seq_len(ncol(bed)) %/% 20000)) {
  dosages <- as.matrix(bed[, markers])
  dosages <- sweep(dosages, 2, colMeans(dosages[training, ]))
  across <- across + tcrossprod(dosages[training, ], dosages)
  own <- own + rowSums(dosages^2)
}
scale <- mean(own[training])
across <- across / scale
own <- own / scale
fit <- mixed.solve(values, K = across[, training], return.Hinv = TRUE)
projection <- fit$Hinv - tcrossprod(rowSums(fit$Hinv)) / sum(fit$Hinv)
gebv <- crossprod(across, projection %*% values)
reliability <- colSums(across * (projection %*% across)) / own
bound <- colSums(across * solve(across[, training] + 1, across)) / own
writeBin(c(gebv, reliability, bound), "peer.bin")
