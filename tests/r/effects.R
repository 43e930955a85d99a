# Stores what marginaleffects gives for fits of mixed.csv, which reference.R writes.
# The Python tests read what is stored, so R is needed only to add or change a case:
#
#     Rscript tests/r/effects.R

library(marginaleffects)
library(splines)
packages <- c("marginaleffects", "nnet", "ordinal", "sandwich")
folder <- dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
rows <- read.csv(file.path(folder, "mixed.csv"), stringsAsFactors = TRUE)
rows$grade <- ordered(rows$grade)
rows$flag <- as.numeric(rows$z > 1.5)
rows$one <- 1
options(marginaleffects_safe = FALSE)

fit_of <- function(spec) {
  formula <- as.formula(paste(spec$formula, if (!is.null(spec$exposure)) "+ offset(log(time))"))
  data <- transform(rows, weight = rows[[if (is.null(spec$weights)) "one" else spec$weights]])
  arguments <- list(formula, data = data, weights = quote(weight))
  switch(spec$family,
    multinomial = do.call(nnet::multinom, c(arguments, trace = FALSE, reltol = 1e-15, maxit = 1000)),
    ordinal = do.call(ordinal::clm, c(arguments, link = spec$link, gradTol = 1e-10)),
    {
      family <- get(if (spec$family == "gamma") "Gamma" else spec$family)(link = spec$link)
      do.call(glm, c(arguments, list(family = family, epsilon = 1e-14)))
    }
  )
}

cases <- list()

# Every model has the number x and the categories g and h.
add <- function(name, formula, family, link, ...) {
  spec <- list(formula = formula, family = family, link = link, ...)
  fit <- fit_of(spec)
  covariance <- if (!is.null(spec$cluster)) {
    sandwich::vcovCL(fit, cluster = rows[[spec$cluster]])
  } else if (!is.null(spec$cov_type)) {
    sandwich::vcovHC(fit, type = spec$cov_type)
  } else {
    TRUE
  }
  weights <- rows[[if (is.null(spec$weights)) "one" else spec$weights]]
  data <- transform(rows, weight = weights * if (is.null(spec$exposure)) 1 else time, time = 1)
  ask <- function(call, ..., newdata = data) {
    # The default, a forward difference, leaves errors of 0.1% in some standard errors.
    table <- as.data.frame(call(fit, newdata = newdata, wts = "weight", vcov = covariance,
                                numderiv = list("fdcenter", eps = 1e-4), ...))
    if (!is.null(spec$class)) table <- table[table$group == spec$class, ]
    stopifnot(nrow(table) > 0)
    if (!is.null(table[["contrast"]])) {  # in our order: by feature, by contrast and then by group
      table <- table[order(match(table$term, c("x", "g", "h", "flag")), table$contrast), ]
    }
    table[c("estimate", "std.error")]
  }
  with_all <- function(column, values) {
    do.call(rbind, lapply(values, function(value) {
      data[[column]][] <- value
      data
    }))
  }
  half <- sqrt(cov.wt(rows["x"], weights, method = "ML")$cov[1]) / 2
  around <- data.frame(low = rows$x - half, high = rows$x + half)
  start <- transform(data, x = 2, g = factor("a", levels(g)))
  end <- transform(data, x = 4, g = factor("c", levels(g)))
  results <- list(
    effects = ask(avg_slopes, variables = intersect(c("x", "g", "h", "flag"), all.vars(formula(fit)))),
    effects_by_h = ask(avg_slopes, variables = c("x", "g"), by = "h"),
    log_ratios = ask(avg_comparisons, variables = "g", comparison = "lnratioavg"),
    predictions = ask(avg_predictions, by = "x", newdata = with_all("x", c(1.5, 3, 4.5))),
    predictions_by_h = ask(avg_predictions, by = c("g", "h"), newdata = with_all("g", levels(rows$g))),
    contrast = ask(avg_predictions, by = "x", newdata = rbind(start, end),
                   hypothesis = if (is.null(spec$class)) ~reference else ~ reference | group),
    pairwise = ask(avg_comparisons, variables = list(g = "pairwise"))
  )
  if (!grepl("bs(", formula, fixed = TRUE) && !grepl("log(x)", formula, fixed = TRUE)) {
    results$log_ratio_of_x <- ask(avg_comparisons, variables = list(x = around), comparison = "lnratioavg")
  }
  if (family %in% c("binomial", "multinomial", "ordinal")) {
    results$log_odds_ratios <- ask(avg_comparisons, variables = "g", comparison = "lnoravg")
  }
  cases[[length(cases) + 1]] <<- list(name = name, spec = spec, results = results)
}

add("logistic", "event ~ x + g + h + flag", "binomial", "logit")
add("logistic interactions", "event ~ x * g + g * h + x:z", "binomial", "logit")
add("logistic spline", "event ~ bs(x, df = 5) * h + g", "binomial", "logit")
add("logistic weights", "event ~ x * h + g", "binomial", "logit", weights = "w")
add("logistic clusters", "event ~ x * h + g", "binomial", "logit", cluster = "site")
add("probit HC3", "event ~ log(x) + g + h", "binomial", "probit", cov_type = "HC3")
add("cloglog", "event ~ x + I(x**2) + g + h", "binomial", "cloglog")
add("poisson exposure", "claims ~ x * g + h", "poisson", "log", exposure = "time")
add("poisson exposure, weights and clusters", "claims ~ x * h + g", "poisson", "log",
    exposure = "time", weights = "w", cluster = "site")
add("gamma", "amount ~ bs(x, df = 4) + g * h", "gamma", "log", weights = "w")
add("gamma inverse", "amount ~ x * h + g", "gamma", "inverse")
add("gaussian", "amount ~ x * g * h", "gaussian", "identity")
add("multinomial", "choice ~ x * h + g", "multinomial", "logit", class = "train")
add("multinomial first class", "choice ~ bs(x, df = 4) + g + h", "multinomial", "logit",
    class = "bus", weights = "w")
add("ordinal", "grade ~ x * h + g", "ordinal", "logit", class = "4")
add("ordinal middle class", "grade ~ x + I(x**2) + g + h", "ordinal", "probit", class = "2", weights = "w")
add("ordinal clusters", "grade ~ x + g + h", "ordinal", "logit", class = "1", cluster = "site")

to_json <- function(value) {
  jsonlite::toJSON(value, auto_unbox = TRUE, digits = I(8), dataframe = "columns")
}
versions <- lapply(setNames(nm = packages), function(package) as.character(packageVersion(package)))
writeLines(c(
  sprintf('{"versions":%s,', to_json(c(list(R = as.character(getRversion())), versions))),
  '"cases":[', paste(sapply(cases, to_json), collapse = ",\n"), "]}"
), file.path(folder, "effects.json"))
