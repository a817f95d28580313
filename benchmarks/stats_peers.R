# CPU seconds of R's packages on the tables that the benchmarks write, and a value to check.
# usage: Rscript stats_peers.R model|adjusted|icc TABLE.tsv
args <- commandArgs(TRUE)
table <- read.delim(args[2], stringsAsFactors = TRUE)
cpu <- function(work) sum(system.time(work)[1:2])

if (args[1] == "model") {
  suppressMessages(library(glmmTMB))
  names(table)[match(c("participant_id", "pair", "hemisphere", "method"), names(table))] <-
    c("P", "S", "H", "M")
  unit <- sd(table$change_ul)
  table$y <- table$change_ul / unit
  by_method <- y ~ group * H * M + (1 | P) + (1 | P:H) + (1 | P:M) + (1 | P:H:M) +
    (1 | P:S) + (1 | P:S:H) + diag(0 + M | P:S)
  seconds <- cpu(fit <- glmmTMB(by_method, table, dispformula = ~ 0 + M, REML = TRUE))
  value <- -fit$fit$objective - (nrow(table) - length(fixef(fit)$cond)) * log(unit)
} else if (args[1] == "adjusted") {
  suppressMessages(library(lmerTest))
  lines <- y ~ (group + sex + I(age - 70)) * t + (t | participant_id)
  control <- lmerControl(optimizer = "bobyqa")
  effect <- function() contest1D(lmer(lines, table, control = control), diag(8)[6, ])
  seconds <- median(replicate(if (nrow(table) < 5000) 15 else 3, cpu(found <<- effect())))
  value <- found$Estimate
} else {
  suppressMessages(library(psych))
  matrices <- lapply(table[-(1:2)], matrix, ncol = nlevels(table$scan), byrow = TRUE)
  seconds <- cpu(found <- lapply(matrices, ICC, lmer = FALSE))
  value <- found[[1]]$results$ICC[2]
}
cat(seconds, sprintf("%.10f", value), "\n")
