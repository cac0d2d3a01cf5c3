# Usage: Rscript learners.R MODEL ROWS.csv OUT.csv
# ROWS has `y`, `test`, `part` and the predictors. Each part gets its own model, with R's defaults.
# Prints the CPU seconds of fitting and predicting.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[2], stringsAsFactors = TRUE)
packages <- c(tree = "rpart", bagging = "randomForest", forest = "randomForest", boosting = "gbm",
              cubist = "Cubist", mars = "earth")
suppressMessages(library(packages[[arguments[1]]], character.only = TRUE))
learn <- switch(arguments[1],
  tree = function(x, y) rpart(y ~ ., cbind(x, y)),
  bagging = function(x, y) randomForest(x, y, mtry = ncol(x)),
  forest = function(x, y) randomForest(x, y),
  boosting = function(x, y) {
    gbm.fit(x, y, distribution = "gaussian", n.trees = 1000, interaction.depth = 5, shrinkage = 0.01,
            n.minobsinnode = 5, verbose = FALSE)
  },
  cubist = function(x, y) cubist(x, y, committees = 10),
  mars = function(x, y) earth(x, y, degree = 2, nk = 61)
)
set.seed(0)
estimate <- rep(NA, nrow(rows))
predictors <- setdiff(names(rows), c("y", "test", "part"))
spent <- system.time(for (part in split(seq_len(nrow(rows)), rows$part)) {
  train <- part[rows$test[part] == 0]
  test <- part[rows$test[part] == 1]
  model <- suppressWarnings(learn(rows[train, predictors], rows$y[train]))
  estimate[test] <- suppressMessages(predict(model, rows[test, predictors]))
})
write.csv(data.frame(estimate = estimate[rows$test == 1]), arguments[3], row.names = FALSE)
cat(spent[["user.self"]] + spent[["sys.self"]])
