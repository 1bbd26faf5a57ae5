# Writes bglr.csv (BGLR 1.1.4) and rrblup_scan.csv (rrBLUP 4.6.3) for calls.csv and values.csv. Run it from this folder.
suppressMessages({ library(BGLR); library(rrBLUP) })
set.seed(1)
calls <- as.matrix(read.csv("calls.csv", row.names = 1))
value <- read.csv("values.csv", row.names = 1)[rownames(calls), "value"]
known <- !is.na(value)
means <- colMeans(calls[known, ])
centred <- sweep(calls, 2, means)

# A major gene makes the priors differ. They are BGLR's own, for the training lines, with a uniform prior on pi.
value <- value + 2 * sd(value[known]) * centred[, which.min(abs(means - 1))]
spread <- sum(colMeans(centred[known, ]^2))
scale <- 3.5 * var(value[known]) / spread
priors <- list(
  "bayes-ridge" = list(model = "BRR", S0 = scale),
  "bayes-a" = list(model = "BayesA", S0 = scale),
  "bayes-lasso" = list(model = "BL", shape = 1.1, rate = 0.1 / (2 * spread)),
  "bayes-b" = list(model = "BayesB", S0 = 2 * scale, probIn = 0.5, counts = 2),
  "bayes-c-pi" = list(model = "BayesC", S0 = 2 * scale, probIn = 0.5, counts = 2)
)
predicted <- sapply(priors, function(prior) {
  BGLR(value, ETA = list(c(list(X = centred), prior)), S0 = 3.5 * var(value[known]), nIter = 60000, burnIn = 5000,
       verbose = FALSE, saveAt = file.path(tempdir(), ""))$yHat
})
write.csv(data.frame(line = rownames(calls), value = signif(value, 8), signif(predicted, 6), check.names = FALSE),
          "bglr.csv", row.names = FALSE, quote = FALSE, na = "")

kinship <- tcrossprod(centred[known, ]) / sum(means * (1 - means / 2))
varying <- which(apply(calls[known, ], 2, sd) > 0)
tests <- t(sapply(varying, function(marker) {
  fit <- mixed.solve(value[known], X = cbind(1, centred[known, marker]), K = kinship, SE = TRUE)
  c(effect = fit$beta[2], se = fit$beta.SE[2])
}))
write.csv(data.frame(marker = colnames(calls)[varying], signif(tests, 6)), "rrblup_scan.csv", row.names = FALSE, quote = FALSE)
