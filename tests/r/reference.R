# Generates two small tables, fits them, and stores the tables and R's results beside this file.
# The Python tests read what is stored, so R is needed only to add or change a case:
#
#     Rscript tests/r/reference.R

packages <- c("brglm2", "car", "jsonlite", "MASS", "nnet", "ordinal", "sandwich", "statmod")
for (package in packages) loadNamespace(package)
folder <- dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
options(warn = 2)  # a fit that warns is no reference

SHOWN <- c(1, 2, 17, 30)  # the rows whose predictions and influence are stored


# The tables ---------------------------------------------------------------------------------------

# A target for every family. Means stay well inside each family's range, so that every link fits.
mixed_table <- function(n = 150) {
  rows <- data.frame(
    x = round(runif(n, 1, 5), 2),
    g = sample(c("a", "b", "c"), n, replace = TRUE),
    h = sample(c("no", "yes"), n, replace = TRUE),
    w = sample(1:4, n, replace = TRUE),
    trials = sample(8:25, n, replace = TRUE),
    time = round(runif(n, 0.5, 3), 2),
    shift = round(rnorm(n, sd = 0.3), 2),
    site = sample(sprintf("site %02d", 1:15), n, replace = TRUE, prob = 6:20)
  )
  rows$z <- round(rnorm(n) + 0.5 * rows$x, 2)
  rows$twin <- 2 * rows$x
  rows$gappy <- replace(rows$z, seq(5, n, by = 11), NA)
  rows$w_or_zero <- replace(rows$w, seq(4, n, by = 9), 0)

  site_effect <- rnorm(15, sd = 0.1)[factor(rows$site)]
  score <- 0.2 * (rows$x - 3) + c(0, 0.3, -0.2)[factor(rows$g)] + 0.2 * (rows$h == "yes") + site_effect
  mean <- 5 * exp(score)
  rows$amount <- round(rgamma(n, shape = 8, rate = 8 / mean), 3)
  rows$count <- rpois(n, mean)
  rows$claims <- rnbinom(n, size = 3, mu = mean * rows$time)
  rows$cost <- round(rgamma(n, shape = 2 * rpois(n, mean / 3)), 3)
  rows$event <- rbinom(n, 1, plogis(2 * score))
  rows$hits <- rbinom(n, rows$trials, plogis(score - 0.7))
  rows$fraction <- round(rbeta(n, 6 * plogis(score), 6 * plogis(-score)), 3)
  rows$grade <- findInterval(3 * score + rlogis(n), c(-1, 0.4, 1.8)) + 1
  rows$choice <- sapply(score, function(s) {
    sample(c("bus", "car", "train"), 1, prob = exp(c(0, 2 * s, -s)))
  })
  rows
}

# Level c has no events, hits or counts, and x alone decides `above`.
separated_table <- function(n = 36) {
  rows <- data.frame(
    x = round(runif(n, 1, 5), 2),
    g = rep(c("a", "b", "c"), length.out = n),
    trials = sample(2:6, n, replace = TRUE),
    time = round(runif(n, 0.5, 3), 2)
  )
  possible <- rows$g != "c"
  rows$event <- possible * rbinom(n, 1, plogis(0.5 * (rows$x - 3)))
  rows$hits <- possible * rbinom(n, rows$trials, plogis(0.5 * (rows$x - 3)))
  rows$count <- possible * rpois(n, 0.5 * rows$x * rows$time)
  rows$above <- as.integer(rows$x > 3)
  rows
}

# Reading the file back makes R fit exactly the numbers that Python will read.
store <- function(rows, name) {
  path <- file.path(folder, paste0(name, ".csv"))
  write.csv(rows, path, row.names = FALSE, quote = FALSE, na = "")
  read.csv(path, stringsAsFactors = TRUE)
}

set.seed(1)
tables <- list(mixed = store(mixed_table(), "mixed"))
set.seed(2)
tables$separated <- store(separated_table(), "separated")


# Fitting ------------------------------------------------------------------------------------------
# `spec` holds the arguments of glmwidgets.glm, under the same names.

formula_of <- function(spec) {
  text <- spec$formula
  if (!is.null(spec$exposure)) text <- sprintf("%s + offset(log(%s))", text, spec$exposure)
  if (!is.null(spec$offset)) text <- sprintf("%s + offset(%s)", text, spec$offset)
  as.formula(text)
}

fit_with <- function(fitter, spec, rows, ...) {
  arguments <- list(formula = formula_of(spec), data = rows, ...)
  if (!is.null(spec$weights)) arguments$weights <- rows[[spec$weights]]
  do.call(fitter, arguments)
}

family_of <- function(spec) {
  link <- if (spec$link == "inverse_squared") "1/mu^2" else spec$link
  if (spec$family == "tweedie") {
    link_power <- c(log = 0, sqrt = 0.5, identity = 1)[[link]]
    family <- statmod::tweedie(var.power = spec$power, link.power = link_power)
    family$dispersion <- NA_real_  # without this, anova() takes the estimated dispersion for known
    return(family)
  }
  name <- switch(spec$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", spec$family)
  do.call(name, list(link = link))
}

fit_glm <- function(spec, rows) {
  if (isTRUE(spec$firth)) {
    # Under cloglog a finite score can give a probability that rounds to 1, of which brglm2 warns.
    fit <- suppressWarnings(fit_with(
      glm, spec, rows, family = family_of(spec), method = brglm2::brglmFit,
      type = "AS_mean", epsilon = 1e-11, maxit = 5000, slowit = 0.5
    ))
    stopifnot(fit$converged)
    return(fit)
  }
  control <- glm.control(epsilon = 1e-13, maxit = 200)
  if (spec$family == "negative_binomial") {
    return(fit_with(MASS::glm.nb, spec, rows, link = spec$link, control = control))
  }
  # glm stops when the deviance settles, which leaves the estimates with half as many digits, and its
  # errors use the weights of the step before. Each restart takes one more step.
  start <- NULL
  for (restart in 1:10) {
    fit <- fit_with(glm, spec, rows, family = family_of(spec), control = control, start = start)
    start <- replace(coef(fit), is.na(coef(fit)), 0)
  }
  fit
}

fit_ordinal <- function(spec, rows) {
  fit_with(ordinal::clm, spec, rows, link = spec$link, control = list(gradTol = 1e-10))
}

fit_multinomial <- function(spec, rows) {
  fit_with(nnet::multinom, spec, rows, reltol = 1e-16, maxit = 1000, Hess = TRUE, trace = FALSE)
}


# Results ------------------------------------------------------------------------------------------

is_robust <- function(spec) !is.null(spec$cov_type) || !is.null(spec$cluster)

level_of <- function(spec) if (is.null(spec$conf_level)) 0.95 else spec$conf_level

# With df = Inf, t is the normal distribution.
critical_value <- function(spec, df) qt((1 + level_of(spec)) / 2, df)

coefficient_table <- function(estimate, covariance, spec, df = Inf) {
  std_error <- sqrt(diag(covariance))[names(estimate)]
  margin <- critical_value(spec, df) * std_error
  list(
    name = names(estimate), estimate = estimate, std_error = std_error,
    statistic = estimate / std_error, p_value = 2 * pt(-abs(estimate / std_error), df),
    conf_low = estimate - margin, conf_high = estimate + margin
  )
}

# Each term of an analysis of deviance, from a table of anova() or car::Anova().
test_table <- function(table) {
  table <- table[!rownames(table) %in% c("NULL", "Residuals"), ]
  column <- function(...) table[[intersect(c(...), names(table))[1]]]
  list(
    term = rownames(table), df = table$Df,
    deviance = column("Deviance", "LR Chisq", "Sum Sq"),
    statistic = column("F", "F value", "F values", "Chisq", "LR Chisq", "Deviance"),
    p_value = column("Pr(>F)", "Pr(>Chi)", "Pr(>Chisq)")
  )
}

glm_results <- function(spec, rows) {
  fit <- fit_glm(spec, rows)
  known_dispersion <- spec$family %in% c("binomial", "poisson", "negative_binomial")
  df <- if (known_dispersion) Inf else fit$df.residual
  # summary() warns that rows of zero weight do not count towards the dispersion.
  dispersion <- suppressWarnings(summary(fit)$dispersion)
  covariance <- if (!is.null(spec$cluster)) {
    sandwich::vcovCL(fit, cluster = rows[[spec$cluster]])
  } else if (!is.null(spec$cov_type)) {
    sandwich::vcovHC(fit, type = spec$cov_type)
  } else {
    suppressWarnings(vcov(fit, complete = FALSE))
  }

  shown <- as.character(SHOWN)
  design <- model.matrix(fit)[shown, colnames(covariance)]
  margin <- critical_value(spec, df) * sqrt(rowSums((design %*% covariance) * design))
  one_end <- fit$family$linkinv(fit$linear.predictors[shown] - margin)
  other_end <- fit$family$linkinv(fit$linear.predictors[shown] + margin)

  results <- list(
    coefficients = coefficient_table(coef(fit), covariance, spec, df),
    covariance = covariance,
    predictions = list(
      mean = fitted(fit)[shown], conf_low = pmin(one_end, other_end), conf_high = pmax(one_end, other_end)
    ),
    summary = list(n = nobs(fit), rank = fit$rank, deviance = fit$deviance, aic = AIC(fit))
  )
  if (isTRUE(spec$firth)) return(results)

  results$summary <- c(results$summary, list(
    null_deviance = fit$null.deviance, df_residual = fit$df.residual, dispersion = dispersion
  ))
  results$summary$theta <- fit$theta
  results$influence <- suppressWarnings(list(
    leverage = hatvalues(fit)[shown], cooks_distance = cooks.distance(fit)[shown]
  ))
  if (anyNA(coef(fit))) return(results)  # car has no VIF or Wald test for an aliased fit

  results$vif <- as.matrix(suppressMessages(suppressWarnings(car::vif(fit))))[, 1]
  if (is_robust(spec)) {
    # car::Anova(test.statistic = "Wald") calls this method, which also has the F form.
    test <- if (known_dispersion) "Chisq" else "F"
    wald <- suppressMessages(car:::Anova.default(fit, vcov. = covariance, test.statistic = test))
    results$wald_tests <- test_table(wald)[c("term", "df", "statistic", "p_value")]
  } else {
    # Both warn of rows of zero weight, and anova() that it does not estimate theta again.
    suppressWarnings({
      results$type_1 <- test_table(anova(fit, test = if (known_dispersion) "Chisq" else "F"))
      results$type_2 <- test_table(car::Anova(fit, test.statistic = if (known_dispersion) "LR" else "F"))
    })
  }
  results
}

# Tests each term by refitting: after the terms before it (type 1), or after all the terms that do not
# contain it (type 2).
likelihood_ratio_tests <- function(fitter, spec, rows, type) {
  labels <- attr(terms(as.formula(spec$formula)), "term.labels")
  columns <- strsplit(labels, ":")
  likelihood <- function(kept) {
    spec$formula <- paste(sub("~.*", "~", spec$formula), paste(c("1", kept), collapse = " + "))
    logLik(fitter(spec, rows))
  }
  df <- deviance <- numeric(length(labels))
  for (i in seq_along(labels)) {
    contains_term <- sapply(columns, function(other) all(columns[[i]] %in% other))
    others <- if (type == 1) labels[seq_len(i - 1)] else labels[!contains_term]
    smaller <- likelihood(others)
    larger <- likelihood(c(others, labels[i]))
    df[i] <- attr(larger, "df") - attr(smaller, "df")
    deviance[i] <- 2 * (larger - smaller)
  }
  list(term = labels, df = df, deviance = deviance, statistic = deviance,
       p_value = pchisq(deviance, df, lower.tail = FALSE))
}

# Without interactions, a term's type 2 test is that all of its coefficients are zero.
wald_tests <- function(estimate, covariance, spec, rows) {
  formula <- as.formula(spec$formula)
  stopifnot(attr(terms(formula), "order") == 1)
  labels <- attr(terms(formula), "term.labels")
  design <- model.matrix(formula, rows)
  df <- statistic <- numeric(length(labels))
  for (i in seq_along(labels)) {
    own <- sub(".*:", "", names(estimate)) %in% colnames(design)[attr(design, "assign") == i]
    df[i] <- sum(own)
    statistic[i] <- estimate[own] %*% solve(covariance[own, own], estimate[own])
  }
  list(term = labels, df = df, statistic = statistic, p_value = pchisq(statistic, df, lower.tail = FALSE))
}

# What ordinal and multinomial fits have in common.
class_results <- function(fit, fitter, estimate, covariance, spec, rows) {
  results <- list(
    coefficients = coefficient_table(estimate, covariance, spec),
    covariance = covariance,
    summary = list(log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit))
  )
  if (is_robust(spec)) {
    results$wald_tests <- wald_tests(estimate, covariance, spec, rows)
  } else {
    results$type_1 <- likelihood_ratio_tests(fitter, spec, rows, 1)
    results$type_2 <- likelihood_ratio_tests(fitter, spec, rows, 2)
  }
  results
}

ordinal_results <- function(spec, rows) {
  target <- all.vars(as.formula(spec$formula))[1]
  rows[[target]] <- ordered(rows[[target]])
  fit <- fit_ordinal(spec, rows)
  # sandwich's scores for a clm leave out its offset, and do not take weights for frequencies.
  stopifnot(!is_robust(spec) || is.null(c(spec$offset, spec$weights)))
  covariance <- if (!is.null(spec$cluster)) {
    sandwich::vcovCL(fit, cluster = rows[[spec$cluster]])
  } else if (!is.null(spec$cov_type)) {
    sandwich::sandwich(fit)
  } else {
    vcov(fit)
  }
  results <- class_results(fit, fit_ordinal, coef(fit), covariance, spec, rows)

  fit$vcov <- covariance  # predict() takes its intervals from here
  predicted <- predict(fit, rows[SHOWN, names(rows) != target], interval = TRUE, level = level_of(spec))
  for (label in fit$y.levels) {
    results$classes[[label]] <- list(
      mean = predicted$fit[, label], conf_low = predicted$lwr[, label], conf_high = predicted$upr[, label]
    )
  }
  results
}

# A multinomial fit is a Poisson fit to one count per row and class, with a free constant for each row.
# That gives sandwich, which cannot read a multinom, a glm to work on.
multinomial_as_poisson <- function(spec, rows) {
  frame <- model.frame(as.formula(spec$formula), rows)
  target <- model.response(frame)
  design <- model.matrix(as.formula(spec$formula), frame)
  slopes <- kronecker(diag(nlevels(target))[, -1], design)
  row <- rep(seq_along(target), nlevels(target))
  chosen <- as.numeric(outer(target, levels(target), "=="))
  fit <- glm(chosen ~ 0 + slopes + factor(row), poisson, control = glm.control(1e-14, 200))
  covariance <- if (is.null(spec$cluster)) {
    sandwich::vcovCL(fit, cluster = row, cadjust = FALSE)
  } else {
    sandwich::vcovCL(fit, cluster = rows[[spec$cluster]][row])
  }
  own <- seq_len(ncol(slopes))
  list(estimate = coef(fit)[own], covariance = covariance[own, own])
}

multinomial_results <- function(spec, rows) {
  fit <- fit_multinomial(spec, rows)
  covariance <- vcov(fit)
  estimate <- setNames(as.vector(t(coef(fit))), colnames(covariance))
  if (is_robust(spec)) {
    poisson <- multinomial_as_poisson(spec, rows)
    stopifnot(is.null(spec$weights), abs(poisson$estimate - estimate) < 1e-5)
    estimate[] <- poisson$estimate
    covariance[] <- poisson$covariance
  }
  results <- class_results(fit, fit_multinomial, estimate, covariance, spec, rows)
  for (label in fit$lev) results$classes[[label]] <- list(mean = fitted(fit)[SHOWN, label])
  results
}


# The cases ----------------------------------------------------------------------------------------

cases <- list()

# Adds a case under the current `topic`. `...` are further arguments of glmwidgets.glm.
add <- function(name, formula, family, link, ..., table = "mixed") {
  name <- paste(name, collapse = " ")
  message(topic, ": ", name)
  spec <- list(formula = formula, family = family, link = link, ...)
  results_of <- switch(family, ordinal = ordinal_results, multinomial = multinomial_results, glm_results)
  results <- results_of(spec, tables[[table]])
  if (topic == "glm") results$covariance <- NULL  # to keep the file small
  cases[[length(cases) + 1]] <<- c(list(topic = topic, name = name, table = table, arguments = spec), results)
}

topic <- "glm"
for (link in c("identity", "log", "inverse", "sqrt")) {
  add(c("gaussian", link), "amount ~ x + g + h", "gaussian", link)
  add(c("gamma", link), "amount ~ x + g + h", "gamma", link)
}
for (link in c("logit", "probit", "cloglog")) {
  add(c("binomial", link), "event ~ x + g + h", "binomial", link)
}
for (link in c("logit", "log", "identity")) {
  add(c("binomial trials", link), "hits / trials ~ x + g + h", "binomial", link, weights = "trials")
}
for (link in c("log", "identity", "sqrt")) {
  add(c("poisson", link), "count ~ x + g + h", "poisson", link)
}
for (link in c("log", "inverse", "inverse_squared")) {
  add(c("inverse gaussian", link), "amount ~ z + g + h", "inverse_gaussian", link)
}
add("gaussian weights", "amount ~ x * g + z", "gaussian", "identity", weights = "w")
add("gaussian offset", "amount ~ x + g", "gaussian", "identity", offset = "shift")
add("gaussian curves", "amount ~ poly(z, 2) + log(x) + g", "gaussian", "identity")
add("gaussian aliased", "amount ~ x + twin + g", "gaussian", "identity")
add("gaussian missing", "amount ~ gappy + g", "gaussian", "identity")
add("gamma weights", "amount ~ x + g * h", "gamma", "log", weights = "w")
add("binomial interaction", "event ~ x * g + h", "binomial", "logit")
add("binomial offset", "event ~ x + g", "binomial", "cloglog", offset = "shift")
add("poisson exposure", "claims ~ x + g * h", "poisson", "log", exposure = "time")
add("poisson weights", "count ~ x * z + g", "poisson", "log", weights = "w")
add("poisson aliased", "count ~ x + g + twin", "poisson", "log")
add("poisson three-way", "count ~ x * g * h", "poisson", "log")
add("quasipoisson", "claims ~ x + g + h", "quasipoisson", "log")
add("quasipoisson exposure", "claims ~ x * g", "quasipoisson", "log", exposure = "time", weights = "w")
add("quasipoisson zero weights", "claims ~ x + g", "quasipoisson", "log", weights = "w_or_zero")
add("negative binomial", "claims ~ x + g + h", "negative_binomial", "log")
add("negative binomial exposure", "claims ~ x * h + g", "negative_binomial", "log", exposure = "time")
add("tweedie", "cost ~ x + g + h", "tweedie", "log", power = 1.5)
add("tweedie weights", "cost ~ x * h + g", "tweedie", "log", power = 1.2, weights = "w", exposure = "time")
add("multinomial", "choice ~ x + g + h", "multinomial", "logit")
add("multinomial weights", "choice ~ x * h + g", "multinomial", "logit", weights = "w")

topic <- "quasibinomial"
for (link in c("logit", "probit", "cloglog", "log")) {
  add(c("trials", link), "hits / trials ~ x + g + h", "quasibinomial", link, weights = "trials")
}
add("fractions", "fraction ~ x + g + h", "quasibinomial", "logit")
add("two classes", "event ~ x + g + h", "quasibinomial", "logit")
add("interaction", "fraction ~ x * g + h", "quasibinomial", "logit", weights = "w")
add("offset", "fraction ~ x + g", "quasibinomial", "logit", offset = "shift")
add("aliased", "fraction ~ x + twin + g", "quasibinomial", "logit")

topic <- "ordinal"
for (link in c("logit", "probit", "cloglog")) {
  add(link, "grade ~ x + g + h", "ordinal", link)
  add(c("two classes", link), "event ~ x + g", "ordinal", link)
}
add("weights", "grade ~ x + g + h", "ordinal", "logit", weights = "w")
add("offset", "grade ~ x + g", "ordinal", "probit", offset = "shift")
add("interaction", "grade ~ x * g + h", "ordinal", "logit")

topic <- "firth"
for (link in c("logit", "probit", "cloglog")) {
  add(link, "event ~ x + g + h", "binomial", link, firth = TRUE)
  add(c("separated level", link), "event ~ x + g", "binomial", link, firth = TRUE, table = "separated")
  add(c("all separated", link), "above ~ x + g", "binomial", link, firth = TRUE, table = "separated")
  add(c("separated trials", link), "hits / trials ~ x + g", "binomial", link, firth = TRUE,
      weights = "trials", table = "separated")
}
add("trials", "hits / trials ~ x + g + h", "binomial", "logit", firth = TRUE, weights = "trials")
add("interaction", "event ~ x * g + h", "binomial", "logit", firth = TRUE)
add("poisson", "count ~ x + g + h", "poisson", "log", firth = TRUE)
add("poisson weights", "count ~ x + g", "poisson", "log", firth = TRUE, weights = "w")
add("poisson exposure", "claims ~ x + g", "poisson", "log", firth = TRUE, exposure = "time")
add("poisson separated", "count ~ x + g", "poisson", "log", firth = TRUE, exposure = "time",
    table = "separated")

topic <- "robust"
add_robust <- function(name, ..., types = c("HC0", "HC3")) {
  for (type in types) add(c(name, type), ..., cov_type = type)
  add(c(name, "cluster"), ..., cluster = "site")
}
every_type <- c("HC0", "HC1", "HC2", "HC3")
add_robust("gaussian", "amount ~ x + g + h", "gaussian", "identity", types = every_type)
add_robust("logit", "event ~ x + g + h", "binomial", "logit", types = every_type)
add_robust("poisson exposure", "claims ~ x + g", "poisson", "log", exposure = "time", types = every_type)
add_robust("gamma weights", "amount ~ x + g", "gamma", "log", weights = "w", types = every_type)
add_robust("probit trials", "hits / trials ~ x + g", "binomial", "probit", weights = "trials")
add_robust("gaussian interaction", "amount ~ x * g + h", "gaussian", "identity", weights = "w", types = "HC3")
add_robust("poisson interaction", "count ~ x + g * h", "poisson", "log", types = "HC1")
add_robust("quasipoisson", "claims ~ x + g", "quasipoisson", "log", types = "HC2")
add_robust("quasibinomial", "fraction ~ x + g", "quasibinomial", "logit", types = "HC1")
add_robust("negative binomial", "claims ~ x + g", "negative_binomial", "log", types = "HC0")
add_robust("tweedie", "cost ~ x + g", "tweedie", "log", power = 1.5, types = "HC3")
add_robust("aliased", "amount ~ x + twin + g", "gaussian", "identity", types = "HC1")
add_robust("missing", "amount ~ gappy + g", "gaussian", "identity", types = "HC1")
add_robust("ordinal logit", "grade ~ x + g", "ordinal", "logit", types = "HC0")
add_robust("ordinal probit", "grade ~ x + g", "ordinal", "probit", types = "HC0")
add_robust("multinomial", "choice ~ x + g", "multinomial", "logit", types = "HC0")

topic <- "conf_level"
add("gaussian", "amount ~ x + g + h", "gaussian", "identity", conf_level = 0.9)
add("logit", "event ~ x + g + h", "binomial", "logit", conf_level = 0.99)
add("cluster", "count ~ x + g", "poisson", "log", cluster = "site", conf_level = 0.8)
add("ordinal", "grade ~ x + g", "ordinal", "logit", conf_level = 0.9)
add("multinomial", "choice ~ x + g", "multinomial", "logit", conf_level = 0.9)


# One case to a line, so that a diff shows which changed ---------------------------------------------

to_json <- function(value) jsonlite::toJSON(value, auto_unbox = TRUE, digits = I(10), na = "null")

versions <- lapply(setNames(nm = packages), function(package) as.character(packageVersion(package)))
writeLines(c(
  sprintf('{"versions":%s,', to_json(c(list(R = as.character(getRversion())), versions))),
  sprintf('"rows":%s,', to_json(SHOWN - 1)),
  '"cases":[', paste(sapply(cases, to_json), collapse = ",\n"), "]}"
), file.path(folder, "results.json"))
