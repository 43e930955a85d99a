"""Example datasets: four that come with our dependencies, and four downloaded once."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from glmwidgets.errors import DataError, choose


def load(name: str) -> pd.DataFrame:
    """Load an example dataset, with its target as the last column.

    Parameters
    ----------
    name
        ``"Diabetes"``, ``"DoctorVisits"``, ``"Vote1996"`` and ``"Wine"`` need no network.
        ``"BikeSharing"``, ``"TaiwanCredit"``, ``"Crabs"`` and ``"Wells"`` are downloaded once, to
        the folder in the environment variable ``GLMWIDGETS_DATA`` or else the user's cache.

    Returns
    -------
    pandas.DataFrame
        ``frame.attrs["description"]`` says what the rows are and who collected them.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> gw.load("Diabetes").shape
    (442, 11)
    """
    choose("dataset", name, [*OFFLINE, *DOWNLOADS])
    prepare = OFFLINE.get(name) or DOWNLOADS[name].prepare
    frame = prepare() if name in OFFLINE else prepare(DOWNLOADS[name].read(name))
    frame.attrs["description"] = DESCRIPTIONS[name]
    return frame


DESCRIPTIONS = {
    "Diabetes": "Disease progression of 442 patients after a year. Efron, Hastie, Johnstone and "
    "Tibshirani (2004), through scikit-learn.",
    "DoctorVisits": "Outpatient visits in 20,190 person-years of the RAND Health Insurance "
    "Experiment. Public domain, through statsmodels.",
    "Vote1996": "Expected vote of 944 respondents to the 1996 American National Election Study. "
    "Public domain, through statsmodels.",
    "Wine": "Chemistry of 178 Italian wines from three cultivars. Forina and others, through "
    "scikit-learn.",
    "BikeSharing": "Hourly bike rentals in Washington, D.C., 2011 and 2012. Fanaee-T and Gama "
    "(2013), UCI, doi:10.24432/C5W894, CC BY 4.0.",
    "TaiwanCredit": "Default of 30,000 credit card holders. The twelve bill and payment amounts "
    "are sign(x) * log10(1 + |x|), and -2 in PAY_1 to PAY_6 is recoded as 0. Yeh (2009), UCI, "
    "doi:10.24432/C55S3H, CC BY 4.0.",
    "Crabs": "Whether each of 173 female horseshoe crabs has a satellite male. Brockmann (1996), "
    "as published with Agresti's textbooks.",
    "Wells": "Whether 3,020 households in Bangladesh switched from an unsafe well. Gelman and "
    "Hill (2007), through R's carData.",
}


def _labelled(codes: pd.Series, labels: list[str], first: int = 0) -> pd.Categorical:
    return pd.Categorical.from_codes(codes.to_numpy(int) - first, pd.Index(labels))


def _diabetes() -> pd.DataFrame:
    from sklearn.datasets import load_diabetes

    frame = load_diabetes(scaled=False, as_frame=True).frame
    frame.columns = [
        "age", "sex", "bmi", "blood_pressure", "cholesterol", "ldl", "hdl", "cholesterol_to_hdl",
        "log_triglycerides", "glucose", "progression",
    ]  # fmt: skip
    # The source does not say which code is which sex.
    frame["sex"] = _labelled(frame["sex"], ["group 1", "group 2"], first=1)
    return frame.astype({"age": int, "cholesterol": int, "glucose": int, "progression": int})


def _doctor_visits() -> pd.DataFrame:
    from statsmodels.datasets import randhie

    raw = randhie.load_pandas().data
    health = raw["hlthg"] + 2 * raw["hlthf"] + 3 * raw["hlthp"]
    return pd.DataFrame(
        {
            "log_coinsurance": raw["lncoins"],
            "deductible_plan": _labelled(raw["idp"], ["no", "yes"]),
            "log_incentive": raw["lpi"],
            "log_max_spending": raw["fmde"],
            "physical_limitation": raw["physlm"],
            "chronic_diseases": raw["disea"],
            "health": _labelled(health, ["excellent", "good", "fair", "poor"]),
            "visits": raw["mdvis"].astype(int),
        }
    )


def _vote() -> pd.DataFrame:
    from statsmodels.datasets import anes96

    raw = anes96.load_pandas().data.astype(int)
    party = [
        "strong Democrat", "weak Democrat", "leans Democrat", "independent", "leans Republican",
        "weak Republican", "strong Republican",
    ]  # fmt: skip
    education = [
        "grades 1-8", "some high school", "high school", "some college", "college degree",
        "master's degree", "PhD",
    ]  # fmt: skip
    return pd.DataFrame(
        {
            "town_size_thousands": raw["popul"],
            "tv_news_days": raw["TVnews"],
            "self_left_right": raw["selfLR"],
            "clinton_left_right": raw["ClinLR"],
            "dole_left_right": raw["DoleLR"],
            "party": _labelled(raw["PID"], party),
            "age": raw["age"],
            "education": _labelled(raw["educ"], education, first=1),
            "income_band": raw["income"],
            "vote": _labelled(raw["vote"], ["Clinton", "Dole"]),
        }
    )


def _wine() -> pd.DataFrame:
    from sklearn.datasets import load_wine

    frame = load_wine(as_frame=True).frame
    frame["cultivar"] = _labelled(frame.pop("target"), ["cultivar 1", "cultivar 2", "cultivar 3"])
    return frame.rename(columns={"od280/od315_of_diluted_wines": "od280_to_od315"})


def _bike_sharing(raw: pd.DataFrame) -> pd.DataFrame:
    frame = raw.drop(columns=["instant", "dteday", "casual", "registered"])
    return frame.astype({"season": "category", "weathersit": "category"})


def _taiwan_credit(raw: pd.DataFrame) -> pd.DataFrame:
    delays = [f"PAY_{month}" for month in range(1, 7)]
    amounts = [f"{kind}_AMT{month}" for kind in ("BILL", "PAY") for month in range(1, 7)]
    names = ["LIMIT_BAL", "SEX", "EDUCATION", "MARRIAGE", "AGE", *delays, *amounts, "FlagDefault"]
    frame = raw.drop(columns="ID").set_axis(names, axis="columns")
    frame[delays] = frame[delays].replace(-2, 0)
    frame[amounts] = np.sign(frame[amounts]) * np.log10(1 + frame[amounts].abs())
    return frame.astype(dict.fromkeys(["SEX", "EDUCATION", "MARRIAGE"], "category"))


def _crabs(raw: pd.DataFrame) -> pd.DataFrame:
    # `sat`, the number of satellites, would give the target away.
    frame = raw[["weight", "width", "color", "spine", "y"]]
    return frame.astype({"color": "category", "spine": "category"})


def _wells(raw: pd.DataFrame) -> pd.DataFrame:
    return raw[["arsenic", "distance", "education", "association", "switch"]]


@dataclass(frozen=True)
class Download:
    """A file on the web, and what it must contain."""

    file: str
    url: str
    rows: int
    columns: str
    prepare: Callable[..., pd.DataFrame]
    separator: str = ","
    sha256: str | None = None

    def read(self, name: str) -> pd.DataFrame:
        """The cached file, downloaded first if it is not there."""
        import pooch

        folder = Path(os.environ.get("GLMWIDGETS_DATA") or pooch.os_cache("glmwidgets"))
        path = folder.expanduser() / self.file
        if not path.exists():
            try:
                downloader = pooch.HTTPDownloader(timeout=(4, 30))
                pooch.retrieve(self.url, self.sha256, self.file, path.parent, None, downloader)
            except (OSError, ValueError) as error:
                raise DataError(
                    f"Could not download {name} from {self.url}. Save that file as {path}, or use "
                    f"a dataset that needs no network: {', '.join(OFFLINE)}."
                ) from error
        damaged = DataError(
            f"{path} is not the {name} data ({self.rows:,} rows with columns {self.columns}). "
            "Delete it, and it will be downloaded again."
        )
        try:
            raw = pd.read_csv(path, sep=self.separator)
        except ValueError as error:
            raise damaged from error
        if len(raw) != self.rows or list(raw.columns) != self.columns.split():
            raise damaged
        return raw


OFFLINE: dict[str, Callable[..., pd.DataFrame]] = {
    "Diabetes": _diabetes,
    "DoctorVisits": _doctor_visits,
    "Vote1996": _vote,
    "Wine": _wine,
}
DOWNLOADS = {
    "BikeSharing": Download(
        "bike_sharing.csv",
        "https://archive.ics.uci.edu/static/public/275/data.csv",
        17_379,
        "instant dteday season yr mnth hr holiday weekday workingday weathersit temp atemp hum "
        "windspeed casual registered cnt",
        _bike_sharing,
    ),
    "TaiwanCredit": Download(
        "taiwan_credit.csv",
        "https://archive.ics.uci.edu/static/public/350/data.csv",
        30_000,
        " ".join(["ID", *(f"X{number}" for number in range(1, 24)), "Y"]),
        _taiwan_credit,
        sha256="45bcf4df62ff2e237a74eb155cabfb4bbbc171219a0637daef44fdad07503dd0",
    ),
    "Crabs": Download(
        "crabs.dat",
        "https://users.stat.ufl.edu/~aa/cat/data/Crabs.dat",
        173,
        "crab sat y weight width color spine",
        _crabs,
        separator=r"\s+",
    ),
    "Wells": Download(
        "wells.csv",
        "https://raw.githubusercontent.com/vincentarelbundock/Rdatasets/master/csv/carData/Wells.csv",
        3_020,
        "rownames switch arsenic distance education association",
        _wells,
    ),
}
