# Writes the peers' answers to the simulated inputs of this folder.
suppressMessages({ library(rrBLUP); library(lme4); library(emmeans) })
store <- function(table, name) {
  numeric <- sapply(table, is.numeric)
  table[numeric] <- signif(table[numeric], 8)
  write.csv(table, name, row.names = FALSE, quote = FALSE, na = "")
}

calls <- as.matrix(read.csv("calls.csv", row.names = 1))
value <- read.csv("values.csv", row.names = 1)[rownames(calls), "value"]
known <- !is.na(value)
means <- colMeans(calls[known, ])
centred <- sweep(calls, 2, means)
kinship <- tcrossprod(centred) / sum(means * (1 - means / 2))
fit <- mixed.solve(value, K = kinship, SE = TRUE)
spanned <- diag(kinship[, known] %*% MASS::ginv(kinship[known, known]) %*% kinship[known, ])
store(data.frame(line = rownames(calls), value, gebv = c(fit$u), predicted = c(fit$u) + c(fit$beta),
                 pev = c(fit$u.SE)^2, reliability = 1 - c(fit$u.SE)^2 / fit$Vu / diag(kinship),
                 u_bound = spanned / diag(kinship)), "rrblup.csv")
store(data.frame(marker = colnames(calls), effect = c(mixed.solve(value[known], Z = centred[known, ])$u)),
      "rrblup_effects.csv")

plots <- read.csv("alpha.csv", colClasses = c("factor", "factor", "factor", "numeric"))
fixed <- lmer(value ~ line + rep + (1 | rep:block), plots)
random <- lmer(value ~ rep + (1 | line) + (1 | rep:block), plots)
store(setNames(as.data.frame(emmeans(fixed, "line", lmer.df = "asymptotic"))[1:3], c("line", "blue", "se")),
      "lme4_blues.csv")
store(data.frame(block = c(VarCorr(fixed)$`rep:block`), error = sigma(fixed)^2, line = c(VarCorr(random)$line)),
      "lme4_variances.csv")
