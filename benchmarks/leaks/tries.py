"""Honest and leaky tries on one table, and what `LeakCheck` says of each."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neighbors, neural_network, svm
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

from benchmarks.leaks.drawn_tables import prepared
from cvledger.config.schema import CVConfig
from cvledger.data.splitting.folds import make_folds
from cvledger.model.features import table_features
from cvledger.model.leaks import LeakCheck


def models(classes):
    def pick(module, stem, **settings):
        return getattr(module, stem + ("Classifier" if classes else "Regressor"))(**settings)

    linear = linear_model.LogisticRegression(max_iter=300) if classes else linear_model.RidgeCV()
    kernel = svm.SVC() if classes else svm.SVR(epsilon=0.03)
    products = PolynomialFeatures(interaction_only=True)
    return {
        "forest": pick(ensemble, "RandomForest", n_estimators=50, random_state=0),
        "boosting": pick(ensemble, "HistGradientBoosting", random_state=0),
        "shallow boosting": pick(ensemble, "GradientBoosting", random_state=0),
        "kNN": pick(neighbors, "KNeighbors"),
        "tuned SVM": GridSearchCV(kernel, {"C": [1, 20], "gamma": ["scale", 0.01]}, cv=2),
        "MLP": pick(neural_network, "MLP", solver="lbfgs", max_iter=60, alpha=1, random_state=0),
        "splines": make_pipeline(SplineTransformer(), StandardScaler(), linear),
        "products": make_pipeline(products, linear),
        "linear": linear,
    }


def make_tries(table, splits):
    """Return each try's outputs for all rows, under its kind (honest or leaky) and its name."""
    classes, zoo = table.schema.n_classes, models(table.schema.n_classes)
    X = table_features(table.schema.features, dense=True, max_words=100).fit_transform(table.X)
    y = table.y if classes else (table.y - table.y.mean()) / table.y.std()

    def outputs(name, X, *, fitted=False):
        kind = "label" if not classes else "score" if name == "tuned SVM" else "proba"
        method = {"label": "predict", "score": "decision_function", "proba": "predict_proba"}[kind]
        if fitted:
            values = getattr(zoo[name].fit(X, y), method)(X)
        else:
            values = cross_val_predict(zoo[name], X, y, cv=splits, method=method)
        return {kind: values[:, 1] if kind == "proba" and classes == 2 else values}

    honest = ["boosting", "kNN", "tuned SVM", "MLP", "splines"] + ["products"] * (X.shape[1] < 40)
    tries = {("honest", name): outputs(name, X) for name in honest}
    for name in honest if classes else ():
        ((kind, values),) = tries["honest", name].items()
        labels = values.argmax(axis=1) if classes > 2 else values > 0.5 * (kind == "proba")
        tries["honest", f"{name}, labels"] = {"label": labels * 1}
    for name in ("forest", "boosting", "shallow boosting", "kNN"):
        tries["leaky", f"{name} on these rows"] = outputs(name, X, fitted=True)
        if classes:
            tries["leaky", f"{name} on these rows, labels"] = {"label": zoo[name].predict(X)}
    target = np.eye(classes)[y] if classes else y[:, None]
    ids = np.random.default_rng(0).integers(0, len(y), len(y))  # 1.6 rows for each id in use.
    made = {
        "target in the frame": target,
        "log of the target in the frame": np.log(target - target.min() + 0.1),
        "id encoded on all rows": pd.DataFrame(target).groupby(ids).transform("mean"),
    }
    for name, columns in made.items():
        tries["leaky", name] = outputs("linear", np.c_[X, StandardScaler().fit_transform(columns)])
    return tries


def tries_on(frame, *, noise):
    """Return a table, its folds and its tries. With `noise` the target is shuffled first."""
    table = prepared(frame).table
    if noise:
        table = replace(table, y=np.random.default_rng(0).permutation(table.y))
    splits = _folds(table)
    return table, splits, make_tries(table, splits)


def engineered_tries(frame):
    """Yield tables whose target is a formula of their columns plus noise, with a try that knows it.

    No engineered feature could be better, so this is the hardest honest case.
    """
    table, random = prepared(frame).table, np.random.default_rng(0)
    numbers = table.X.select_dtypes("number").dropna(axis=1)
    numbers = numbers.loc[:, numbers.nunique() > 10]
    if numbers.shape[1] < 2:
        return
    a, b = numbers[random.choice(numbers.columns, 2, replace=False)].to_numpy().T
    u, v = (a - a.mean()) / a.std(), (b - b.mean()) / b.std()
    formulas = {"product": u * v, "ratio": a / (np.abs(b) + 0.1 * b.std()), "distance": abs(u - v)}
    for name, feature in formulas.items():
        y = feature + feature.std() * random.choice([0.3, 1]) * random.normal(size=len(table))
        y = (y > np.median(y)) * 1 if table.schema.classes else y
        classes = ["low", "high"] if table.schema.classes else []
        made = replace(table, y=y, schema=replace(table.schema, classes=classes))
        outputs = {"score" if classes else "label": feature}
        yield made, _folds(made), {("honest", f"the true {name} as a feature"): outputs}


def _folds(table):
    return list(make_folds(table, CVConfig(scheme="kfold")).splits)


def _skill(table, outputs):
    """Return R2, or twice the gain of ROC AUC over chance: 0 is no skill, and 1 is perfect."""
    ((kind, values),) = outputs.items()
    if not (classes := table.schema.n_classes):
        return np.corrcoef(table.y, values)[0, 1] ** 2
    if classes == 2:
        return 2 * roc_auc_score(table.y, values) - 1
    values = np.eye(classes)[values] if kind == "label" else values
    return 2 * roc_auc_score(np.eye(classes)[table.y], values) - 1


def verdicts(table, splits, tries):
    """Yield whether each try is named, and whether it beats every honest one by 0.1 of skill."""
    check, rows = LeakCheck(table, splits), np.arange(len(table))
    skills = {key: _skill(table, outputs) for key, outputs in tries.items()}
    honest = np.nanmax([skill for (kind, _), skill in skills.items() if kind == "honest"])
    for (kind, name), outputs in tries.items():
        named, flattering = check(rows, outputs) is not None, skills[kind, name] > honest + 0.1
        yield {"kind": kind, "name": name, "named": named, "flattering": flattering}
