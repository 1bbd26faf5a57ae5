# Writes hierfstat.csv and plink_ld.csv from calls.csv. Usage, from this folder: Rscript make_population_peers.R
calls <- as.matrix(read.csv("calls.csv", row.names = 1, check.names = FALSE))
group <- (seq_len(nrow(calls)) - 1) %/% 40 + 1
fst <- hierfstat::wc(data.frame(group, matrix(c(11, 12, 22)[calls + 1], nrow(calls))))$FST
write.csv(data.frame(fst), "hierfstat.csv", row.names = FALSE, quote = FALSE)

stem <- tempfile()
letters <- matrix(ifelse(is.na(calls), "0 0", c("A A", "A C", "C C")[calls + 1]), nrow(calls))
save_plain <- function(table, end) write.table(table, paste0(stem, end), quote = FALSE, row.names = FALSE, col.names = FALSE)
save_plain(cbind(rownames(calls), rownames(calls), 0, 0, 0, -9, letters), ".ped")
save_plain(cbind(1, colnames(calls), 0, seq_len(ncol(calls))), ".map")
system2("plink1.9", c("--file", stem, "--r2", "--ld-window 3", "--ld-window-r2 0", "--silent", "--out", stem))
ld <- read.table(paste0(stem, ".ld"), header = TRUE)
write.csv(data.frame(first = ld$SNP_A, second = ld$SNP_B, r2 = ld$R2), "plink_ld.csv", row.names = FALSE, quote = FALSE)
