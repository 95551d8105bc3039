from sklearn.linear_model import LogisticRegression


def logistic(C, **options):
    """scikit-learn 1.10 takes the penalty as ``alpha``, which is 1 / C."""
    penalty = {"alpha": 1 / C} if "alpha" in LogisticRegression().get_params() else {"C": C}
    return LogisticRegression(**penalty, **options)
