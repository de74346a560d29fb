"""scikit-learn and SciPy on our arrays, against their own results on NumPy's."""

import numpy as np
import pytest
import sklearn
from scipy import cluster, integrate, ndimage, special, stats
from sklearn import linear_model, metrics, model_selection, naive_bayes, preprocessing

import wycl.tensor as xp


def transformed(transformer):
    return lambda x, y: transformer().fit_transform(x)


def searched(x, y):
    search = model_selection.GridSearchCV(linear_model.LogisticRegression(), {"C": [0.1, 1]}, cv=2)
    return search.fit(x, y).predict(x)


CALLS = {
    "StandardScaler": transformed(preprocessing.StandardScaler),
    "MinMaxScaler": transformed(preprocessing.MinMaxScaler),
    "MaxAbsScaler": transformed(preprocessing.MaxAbsScaler),
    "Normalizer": transformed(preprocessing.Normalizer),
    "Binarizer": transformed(preprocessing.Binarizer),
    "PolynomialFeatures": transformed(preprocessing.PolynomialFeatures),
    "LabelEncoder": lambda x, y: preprocessing.LabelEncoder().fit_transform(y * 7),
    "GaussianNB": lambda x, y: naive_bayes.GaussianNB().fit(x, y).predict_proba(x),
    "LogisticRegression": lambda x, y: (
        linear_model.LogisticRegression(C=0.1).fit(x, y).predict_proba(x)
    ),
    "GridSearchCV": searched,
    "r2_score": lambda x, y: metrics.r2_score(x[:, 0], x[:, 1]),
    "accuracy_score": lambda x, y: metrics.accuracy_score(y, y[::-1]),
    "f1_score": lambda x, y: metrics.f1_score(y, y[::-1], average="macro"),
    "confusion_matrix": lambda x, y: metrics.confusion_matrix(y, y[::-1]),
    "rbf_kernel": lambda x, y: metrics.pairwise.rbf_kernel(x),
    "train_test_split": lambda x, y: model_selection.train_test_split(x, y, random_state=0)[0],
    "logsumexp": lambda x, y: special.logsumexp(x, axis=1),
    "softmax": lambda x, y: special.softmax(x, axis=0),
    "erf": lambda x, y: special.erf(x),
    "zscore": lambda x, y: stats.zscore(x),
    "skew": lambda x, y: stats.skew(x),
    "ttest_ind": lambda x, y: stats.ttest_ind(x[:20], x[20:]).pvalue,
    "pearsonr": lambda x, y: stats.pearsonr(x[:, 0], x[:, 1]).statistic,
    "whiten": lambda x, y: cluster.vq.whiten(x),
    "cumulative_trapezoid": lambda x, y: integrate.cumulative_trapezoid(x, axis=0),
    "gaussian_filter": lambda x, y: ndimage.gaussian_filter(x, 1),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_matches_numpy(device, rng, name):
    # Some calls make arrays of their own, in the widest type of the default device.
    if device.has("fp64") != xp.ones(1).device.has("fp64"):
        pytest.skip("the default device has other types")
    y = rng.integers(0, 3, 40)
    x = (rng.standard_normal((40, 4)) + y[:, None]).astype("float32")
    with sklearn.config_context(array_api_dispatch=True):
        found = CALLS[name](xp.asarray(x, device=device), xp.asarray(y, device=device))
    assert isinstance(found, xp.Tensor | float)
    np.testing.assert_allclose(xp.asnumpy(found), CALLS[name](x, y), rtol=2e-3, atol=1e-5)
