# Fits formulas in the style of ISLR, Faraway, Agresti and MASS to generated tables, and stores the
# tables and R's results beside this file. R is needed only to add or change a case:
#
#     Rscript tests/r/textbook/textbook.R

library(splines)
folder <- dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
set.seed(11)

# The tables. The last rows of each are new: they are not fitted, and some lie beyond the others. ----

NEW <- 4
pick <- function(n, values) sample(rep_len(values, n))

people <- local({
  n <- 120 + NEW
  rows <- data.frame(
    age = c(sample(18:80, n - NEW, replace = TRUE), 12, 33, 58, 95),
    year = c(pick(n - NEW, 2003:2009), 2003, 2005, 2009, 2008),
    education = c(pick(n - NEW, c("college", "degree", "school")), "school", "college", "degree", "school"),
    sex = pick(n, c("female", "male")),
    race = pick(n, 1:3),
    smoke = pick(n, 0:1),
    weight = c(round(rnorm(n - NEW, 75, 10), 1), 40, 71.5, 80, 130),
    height = round(rnorm(n, 1.72, 0.08), 2),
    visits = rpois(n, 0.9)
  )
  rows$packs <- ifelse(rows$smoke == 1, round(runif(n, 0.2, 2), 1), NA)
  score <- 0.3 * sin(rows$age / 15) + 0.2 * (rows$education == "degree") - 0.1 * rows$race
  rows$wage <- round(100 * exp(score + rnorm(n, sd = 0.25)), 1)
  rows$ill <- ifelse(runif(n) < plogis(0.02 * (rows$age - 50) + rows$smoke - 0.5), "yes", "no")
  rows$status <- 1 + (rows$ill == "yes")
  rows$seen <- as.Date("2020-01-01") + (seq_len(n) * 137) %% 700
  rows$born <- rows$seen - round(365.25 * rows$age)
  rows
})

# Dotted names, names that are Python's keywords or R's functions, and gaps.
plots <- local({
  n <- 60 + NEW
  rows <- data.frame(
    block = pick(n, 1:4), N = pick(n, 0:1), P = pick(n, 0:1), class = pick(n, c(10, 20, 30)),
    Solar.R = c(round(runif(n - NEW, 20, 330)), 5, 100, 200, 400),
    Air.Temp = c(round(runif(n - NEW, 8, 30), 1), 2, 15, 22, 36),
    Acid.Conc. = round(runif(n, 70, 95)),
    exp = round(runif(n, 0, 3), 2), cut = pick(n, c("early", "late")), c = round(runif(n, 1, 9), 1)
  )
  rows$yield <- round(30 + 4 * rows$N + sqrt(rows$Solar.R) + 0.3 * rows$Air.Temp + rnorm(n, sd = 3), 1)
  rows$yield[seq(3, 57, by = 6)] <- NA
  rows$Solar.R[c(5, 20, 41)] <- NA
  rows
})

groups <- local({
  n <- 36 + NEW
  rows <- data.frame(
    dose = c(pick(n - NEW, c(1, 2, 4, 8, 16, 32)), 0.5, 2, 8, 64),
    sex = pick(n, c("f", "m")), type = pick(n, c("a", "b", "c")),
    total = sample(10:30, n, replace = TRUE), holders = round(runif(n, 50, 900)),
    months = sample(6:24, n, replace = TRUE)
  )
  rows$total[7] <- 0
  rows$dead <- rbinom(n, rows$total, plogis(0.6 * log2(rows$dose) - 1.5 + 0.5 * (rows$sex == "m")))
  rows$alive <- rows$total - rows$dead
  rows$claims <- rnbinom(n, size = 9, mu = rows$holders * 0.03 * (1 + (rows$type == "b")))
  rows$lmonths <- round(log(rows$months), 3)
  rows
})

tables <- list(people = people, plots = plots, groups = groups)
for (name in names(tables)) {
  write.csv(tables[[name]], file.path(folder, paste0(name, ".csv")), row.names = FALSE, na = "")
}

# The cases ------------------------------------------------------------------------------------------

cases <- list()

# R's predict() takes mean(x) or cut(x, 4) afresh from the new rows. `fixed` is the same model with the
# training rows' numbers, which are in `old`. `new` is the new rows that R has a prediction for.
case <- function(table, formula, family = "gaussian", weights = NULL, fixed = formula, new = 1:NEW) {
  old <- head(tables[[table]], -NEW)
  fit_of <- function(text) {
    arguments <- list(as.formula(text), eval(str2lang(family)), old)
    arguments$weights <- if (!is.null(weights)) old[[weights]]
    do.call(glm, c(arguments, list(control = list(epsilon = 1e-13, maxit = 100))))
  }
  fit <- suppressWarnings(fit_of(formula))
  stopifnot(fit$converged, !anyNA(coef(fit)))
  rows <- tail(tables[[table]], NEW)[new, ]
  cases[[length(cases) + 1]] <<- list(
    table = table, formula = formula, family = family, weights = weights,
    coefficients = as.list(coef(fit)),
    errors = I(unname(suppressWarnings(sqrt(diag(vcov(fit)))))),
    deviance = deviance(fit), null_deviance = fit$null.deviance, df = df.residual(fit),
    new = I(new - 1),
    predictions = I(unname(suppressWarnings(predict(fit_of(fixed), rows, type = "response"))))
  )
}
INSIDE <- 2:3

# Polynomials and splines
case("people", "wage ~ age + I(age^2)")
case("people", "wage ~ poly(age, 4)")
case("people", "wage ~ poly (age ,3, raw =T)")
case("people", "wage ~ cbind(age, age^2, age^3)")
case("people", "wage ~ poly(age, weight, degree = 2)")
case("people", "wage ~ poly(age, 2, raw = TRUE) * sex")
case("people", "wage ~ bs(age, knots = c(25, 40, 60))")
case("people", "wage ~ bs(age, df = 6)")
case("people", "wage ~ bs(age, degree = 1, knots = 50)")
case("people", "wage ~ bs(age, df = 5, degree = 2, Boundary.knots = c(20, 75))")
case("people", "wage ~ 0 + bs(age, df = 5, intercept = TRUE)")
case("people", "wage ~ ns(year, 4) + ns(age, 5) + education")
case("people", "wage ~ splines::ns(age, df = 1)")
case("people", "wage ~ ns(age, knots = seq(30, 60, by = 15), Boundary.knots = c(25, 70))")
case("people", "wage ~ ns(log(weight), 3):sex")
case("people", "wage ~ ns(age, 4, intercept = TRUE) - 1")
case("people", "wage ~ ns(visits, 4)")  # a quantile falls on the boundary
case("people", "wage ~ bs(age, knots = quantile(age, c(1/3, 2/3)))")
case("people", "I(wage > 100) ~ poly(age, 3)", "binomial")

# Factors
case("people", "wage ~ factor(race) + as.factor(smoke)")
case("people", "wage ~ factor(race) * age")
case("people", "wage ~ relevel(factor(race), ref = \"3\")")
case("people", "wage ~ relevel(factor(year), ref = 2)")
case("people", "wage ~ relevel(as.factor(education), 'school') * smoke")
case("people", "wage ~ factor(education, levels = c('school', 'college', 'degree'))")
case("people", "wage ~ factor(race, labels = c('white', 'black', 'other'))",
     fixed = "wage ~ factor(race, 1:3)")
case("people", "wage ~ factor(race, levels = 3:1, labels = c('b', 'b', 'a'))")
case("people", "wage ~ ordered(race)")
case("people", "wage ~ C(factor(education), contr.sum) + C(factor(race), contr.helmert)",
     fixed = "wage ~ education + factor(race)")
case("people", "wage ~ C(factor(race), contr.treatment(3, base = 2)) + C(factor(education), contr.sum(3))",
     fixed = "wage ~ education + factor(race)")
case("people", "wage ~ interaction(sex, race)")
case("people", "wage ~ paste(sex, race)")
case("people", "wage ~ as.numeric(factor(education)) + as.numeric(sex == 'male')",
     fixed = "wage ~ match(education, sort(unique(old$education))) + sex")
case("people", "wage ~ unclass(factor(education)) + lgamma(visits + 1)")
case("people", "wage ~ factor(race) - 1")
case("people", "wage ~ cut(age, 4)", new = INSIDE,
     fixed = "wage ~ cut(age, seq(min(old$age), max(old$age), length = 5), include.lowest = TRUE)")
case("people", "wage ~ cut(age, c(0, 30, 50, Inf), labels = c('young', 'middle', 'old'))")
case("people", "wage ~ cut(age, breaks = seq(20, 80, 20), right = FALSE)", new = INSIDE)
case("people", "wage ~ cut(age, quantile(age), include.lowest = TRUE)", new = INSIDE,
     fixed = "wage ~ cut(age, quantile(old$age), include.lowest = TRUE)")
case("people", "wage ~ relevel(cut(age, c(0, 35, 55, 99)), ref = '(35,55]')")
case("people", "wage ~ cut(age, 0:4 * 25, labels = FALSE)")
case("people", "factor(status) ~ age + smoke", "binomial")
case("people", "as.factor(ill) ~ age * sex", "binomial(link = 'probit')")
case("people", "relevel(factor(ill), 'yes') ~ age", "binomial(link = cloglog)")

# Operators and functions
case("people", "log(wage) ~ sqrt(age) + log(weight, 2) + log10(height)")
case("people", "sqrt(wage) ~ I(1/age) + I(weight/height^2) + exp(-age/50)")
case("people", "wage^0.5 ~ I(age^2 + 1) + I(height^(2 + 1)) + I(-weight^2/100) + I(2^-visits)")
case("people", "wage ~ I(age > 30 & age < 60)")
case("people", "wage ~ I(age < 30 | age > 60 & sex == \"male\") + I(!smoke == 1 & race != 2)")
case("people", "wage ~ (age > 40) * weight + (sex == 'male')")
case("people", "wage ~ age + I((age - 40) * (age > 40))")
case("people", "wage ~ pmin(age, 40) + pmax(age - 40, 0)")
case("people", "wage ~ ifelse(age > 65, 1, 0) + ifelse(race == 1, 'a', ifelse(race == 2, 'b', 'c'))")
case("people", "wage ~ I(education %in% c('college', 'degree')) + I(age * race %in% 1:2)")
case("people", "wage ~ I(2 * age %% 10) + I(age %/% 10) + (year %% 2 == 0)")
case("people", "wage ~ sin(2 * pi * age / 12) + abs(weight - 75) + round(height, 1) + log1p(visits)")
case("people", "wage ~ I(age - mean(age)) + I((age - mean(age))^2) + I(weight / sd(weight))",
     fixed = "wage ~ poly(age, 2) + weight")
case("people", "scale(wage) ~ scale(age) + scale(weight, scale = FALSE)")
case("people", "wage ~ ifelse(smoke == 1, packs, 0)")
case("people", "wage ~ is.na(packs) + ifelse(is.na(packs), 0, packs)")
case("people", "wage ~ I(packs > 1 | age > 50)", new = 3:4)
case("people", "wage ~ (age + weight + sex)^2")
case("people", "wage ~ sex/age - 1")
case("people", "wage ~ age %in% sex")
case("people", "wage ~ log(age) + sex", "Gamma(link = log)")
case("people", "wage ~ age", "inverse.gaussian(link = '1/mu^2')")

# Dates, which Python reads from the file as text
case("people", "wage ~ seen * sex")
case("people", "wage ~ ns(seen, 3) + poly(as.numeric(born), 2)")
case("people", "wage ~ as.numeric(seen - born) + I(seen > '2020-09-01')")
case("people", "wage ~ pmax(as.numeric(seen - as.Date('2021-01-01')), 0) + I(born >= as.Date('1/6/1970', '%d/%m/%Y'))")
case("people", "wage ~ cut(seen, as.Date(c('2020-01-01', '2020-05-17', '2022-01-01')))")
case("people", "wage ~ cut(seen, 3)",
     fixed = "wage ~ findInterval(seen, seq(min(old$seen), max(old$seen), length = 4)[2:3]) + I(seen >= min(old$seen) + diff(range(old$seen)) / 3)")
case("people", "wage ~ months(seen) + weekdays(born)")
case("people", "visits ~ sex + offset(log(as.numeric(seen - born)))", "poisson")

# Names, and gaps: R places knots and centres before it drops the rows that lack another column
case("plots", "yield ~ factor(block) + N * P")
case("plots", "log(yield) ~ log(Solar.R) + I(Air.Temp^2) + sqrt(Acid.Conc.)")
case("plots", "yield ~ factor(class) + exp(exp) + I(exp^2) + factor(cut) + cut(c, c(0, 5, 10))")
case("plots", "yield ~ ns(Air.Temp, 3) + bs(Solar.R, 4)")
case("plots", "yield ~ poly(Air.Temp, 2) + scale(Solar.R)")
case("plots", "yield ~ . - block - c + I(Solar.R^2)")

# Grouped counts, and offsets
case("groups", "cbind(dead, alive) ~ sex * log2(dose)", "binomial")
case("groups", "cbind(dead, total - dead) ~ factor(dose) + sex", "quasibinomial", new = INSIDE)
case("groups", "cbind(dead, alive) ~ log(dose)", "binomial", weights = "months")
case("groups", "dead/total ~ log(dose)", "binomial(link = probit)", weights = "total")
case("groups", "cbind(dead, alive) ~ sex + offset(log(dose))", "binomial")
case("groups", "claims ~ type + offset(log(holders))", "poisson")
case("groups", "claims ~ offset(log(holders / 1000)) + type + sex", "quasipoisson")
case("groups", "claims ~ type + offset(log(holders)) + offset(lmonths) + offset(0.1 * dose)", "poisson()")
case("groups", "claims ~ offset(log(holders))", "poisson")
case("groups", "claims ~ log(holders) + offset(log(holders))", "poisson")
case("groups", "claims ~ factor(dose) + offset(log(dose))", "poisson", new = INSIDE)
negative.binomial <- MASS::negative.binomial
case("groups", "claims ~ type + offset(log(holders))", "negative.binomial(9)")

lines <- vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = I(11), null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), file.path(folder, "results.json"))
