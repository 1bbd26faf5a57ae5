# Prints the seconds that lme4 takes for each trial's line means. An unreplicated trial has its raw values.
suppressMessages(library(lme4))
setwd(commandArgs(TRUE)[1])
plots <- read.csv("plots.csv", colClasses = c(rep(c("character", "factor"), c(2, 3)), "numeric"))
line_means <- function(trial) {
  if (!anyDuplicated(trial$line)) return(data.frame(trial = trial$trial, line = trial$line, blue = trial$value))
  effects <- fixef(suppressMessages(lmer(value ~ 0 + line + rep + (1 | row) + (1 | col), trial)))
  effects <- effects[startsWith(names(effects), "line")]
  data.frame(trial = trial$trial[1], line = substring(names(effects), 5), blue = effects)
}
seconds <- system.time(means <- lapply(split(plots, plots$trial), line_means))[["elapsed"]]
write.csv(do.call(rbind, means), "peer.csv", row.names = FALSE)
cat(seconds)
