"""The GAM estimators against an explainable boosting machine, and against mgcv's bam.

python benchmarks/gam.py [ebm] [bam] [more]

Times are seconds of the processor, on one thread. bam needs Rscript on the PATH, with mgcv.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from common import duration, header, row, table, target
from gam_tables import MORE_TABLES, TABLES
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from sklearn import metrics
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from glmwidgets.models import GAMClassifier, GAMRegressor

BAM = """
library(mgcv)
arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[1], stringsAsFactors = TRUE)
names <- setdiff(names(rows), "y")
terms <- ifelse(sapply(rows[names], is.numeric), sprintf("s(%s, bs = 'cr')", names), names)
time <- system.time(fit <- bam(reformulate(terms, "y"), arguments[2], rows, discrete = TRUE))
cat(time[["user.self"]] + time[["sys.self"]], 1 - fit$deviance / fit$null.deviance)
"""


def ours(family, **keywords):
    return (
        GAMClassifier(**keywords)
        if family == "binomial"
        else GAMRegressor(family=family, **keywords)
    )


def boosting(family):
    if family == "binomial":
        return ExplainableBoostingClassifier(outer_bags=1, n_jobs=1)
    objective = "poisson_deviance" if family == "poisson" else "rmse"
    return ExplainableBoostingRegressor(outer_bags=1, n_jobs=1, objective=objective)


def fitting_seconds(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def d2(model, family, X, y):
    if family == "binomial":
        return metrics.d2_log_loss_score(y, model.predict_proba(X))
    return metrics.d2_tweedie_score(y, model.predict(X), power=int(family == "poisson"))


def against_boosting(tables, test_size):
    header("Table", "Our test D2", "EBM's", "Our time", "EBM's", "Ratio")
    gaps, ratios = [], []
    for name, (family, load) in tables.items():
        X, X_test, y, y_test = train_test_split(*load(), test_size=test_size, random_state=0)
        models = ours(family), boosting(family)
        times = [fitting_seconds(model, X, y) for model in models]
        scores = [d2(model, family, X_test, y_test) for model in models]
        gaps.append(scores[0] - scores[1])
        ratios.append(times[1] / times[0])
        row(
            name, *(f"{score:.3f}" for score in scores), *map(duration, times), f"{ratios[-1]:.0f}x"
        )
    print(f"\nD2 less EBM's: median {np.median(gaps):+.4f}, least {min(gaps):+.4f}.")
    print(f"Speed, as a geometric mean: {np.exp(np.mean(np.log(ratios))):.1f}x.")


def curved_table(rows, family):
    X, eta, random = table(rows, 10, 4)
    for name, shape in {"x0": np.sin, "x3": np.abs, "x6": np.tanh}.items():
        eta += 0.4 * shape(2 * (X[name] - X[name].mean()) / X[name].std()).to_numpy()
    return X, target("logistic" if family == "binomial" else family, eta, random)


def against_bam():
    header("Rows", "Family", "Our D2", "bam's", "Our time", "bam's", "Ratio")
    for rows in (30_000, 1_000_000):
        for family in ("gaussian", "binomial", "poisson"):
            X, y = curved_table(rows, family)
            model = ours(family, interactions=0)
            seconds = fitting_seconds(model, X, y)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "rows.csv"
                X.assign(y=y).to_csv(path, index=False, float_format="%.7g")
                (script := Path(folder) / "bam.R").write_text(BAM)
                command = ["Rscript", script, path, family]
                one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
                run = subprocess.run(command, env=one_thread, capture_output=True, check=True)
            theirs, score = map(float, run.stdout.split())
            scores = f"{d2(model, family, X, y):.4f}", f"{score:.4f}"
            row(
                f"{rows:,}",
                family,
                *scores,
                duration(seconds),
                duration(theirs),
                f"{theirs / seconds:.1f}x",
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    wanted = sys.argv[1:] or ["ebm", "bam"]
    with threadpool_limits(1):
        if "ebm" in wanted:
            against_boosting(TABLES, 0.25)
        if "more" in wanted:
            against_boosting(MORE_TABLES, 0.3)
        if "bam" in wanted and shutil.which("Rscript"):
            against_bam()
        elif "bam" in wanted:
            print("\nThere is no Rscript on the PATH, so bam was not timed.")
