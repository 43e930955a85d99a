# Writes smooth.json: mgcv's bases, penalties and REML fits, on a small simulated table.
# Run from this folder: Rscript smooth.R
library(mgcv)
library(jsonlite)

set.seed(1)
n <- 160
d <- data.frame(x = runif(n), z = runif(n), u = rnorm(n), g = factor(sample(letters[1:8], n, TRUE)))
eta <- with(d, 1.2 * sin(6 * x) + 5 * (z - 0.5)^2 + 0.3 * u + rnorm(8, sd = 0.7)[g])
d$w <- sample(1:3, n, TRUE)
targets <- list(
  gaussian = eta + rnorm(n, sd = 0.6 / sqrt(d$w)),
  binomial = rbinom(n, 4 * d$w, plogis(eta - 0.5)) / (4 * d$w),
  poisson = rpois(n, exp(eta))
)
weights <- list(gaussian = d$w, binomial = 4 * d$w, poisson = rep(1, n))
model <- y ~ u + s(x, k = 9) + s(z, bs = "cr", k = 6) + s(g, bs = "re")

fits <- list()
for (family in names(targets)) {
  d$y <- targets[[family]]
  d$weight <- weights[[family]]
  setup <- gam(model, family, d, weights = weight, fit = FALSE)
  fit <- gam(G = setup, method = "REML")
  fits[[family]] <- list(
    y = d$y, weights = d$weight, sp = unname(fit$sp), edf = unname(summary(fit)$edf),
    coef = unname(coef(fit)), se = unname(sqrt(diag(fit$Vp))), dispersion = fit$sig2
  )
}
write_json(
  list(X = unname(setup$X), S = setup$S, first = setup$off, fits = fits),
  "smooth.json", digits = I(9), auto_unbox = TRUE
)
