"""Random hyperparameters, under names that both the native and scikit-learn interfaces accept."""

DEFAULT_PROBABILITY = 0.35
GROUP_PROBABILITY = 0.4

# Only threads and logging.
LOGGING_AND_THREAD_PARAMS = {
    "xgboost": {"n_jobs": 1, "verbosity": 0},
    "lightgbm": {"n_jobs": 1, "verbose": -1},
    "catboost": {"thread_count": 1, "verbose": 0, "allow_writing_files": False},
}

# An error message may use the framework's primary name for a parameter.
PRIMARY_NAMES = {
    "colsample_bytree": "feature_fraction",
    "min_child_samples": "min_data_in_leaf",
    "min_split_gain": "min_gain_to_split",
    "subsample": "bagging_fraction",
}


def list_modes(framework, label_scale):
    """Return groups of mutually exclusive modes. Some penalties are in units of ``label_scale``."""
    min_gain, l1_penalty = (float(f"{value:.1g}") for value in (label_scale**2 / 10, label_scale))
    learning_rates = [{"learning_rate": rate} for rate in (0.01, 0.03, 0.3, 0.6)]
    return {
        "xgboost": {
            "histogram": [
                {"tree_method": "hist"},
                {"tree_method": "approx"},
                {"tree_method": "exact"},
                {"max_bin": 16},
            ],
            "boosting": [
                {"booster": "dart", "rate_drop": 0.1, "n_estimators": 40},
                {"grow_policy": "lossguide", "max_leaves": 16},
                {"num_parallel_tree": 3, "subsample": 0.8},
                {"max_depth": 2},
            ],
            "sampling": [
                {"subsample": 0.5},
                {"colsample_bytree": 0.3},
                {"colsample_bylevel": 0.5},
                {"colsample_bynode": 0.5},
            ],
            "penalty": [
                {"reg_lambda": 0},
                {"reg_lambda": 30},
                {"reg_alpha": l1_penalty},
                {"gamma": min_gain},
                {"min_child_weight": 20},
            ],
            "learning_rate": learning_rates,
        },
        "lightgbm": {
            "histogram_layout": [{"force_row_wise": True}, {"force_col_wise": True}],
            "histogram": [{"use_quantized_grad": True}, {"max_bin": 15}],
            "boosting": [
                {"boosting_type": "dart"},
                {"linear_tree": True},
                {"num_leaves": 4},
                {"num_leaves": 127},
            ],
            "sampling": [
                {"subsample": 0.5, "subsample_freq": 1},
                {"data_sample_strategy": "goss"},
                {"colsample_bytree": 0.3},
                {"feature_fraction_bynode": 0.5},
                {"extra_trees": True},
            ],
            "penalty": [
                {"reg_lambda": 30},
                {"reg_alpha": l1_penalty},
                {"min_split_gain": min_gain},
                {"min_child_samples": 3},
                {"min_child_samples": 50},
                {"path_smooth": 10},
            ],
            "learning_rate": learning_rates,
        },
        "catboost": {
            "histogram": [
                {"border_count": 15},
                {"feature_border_type": "Median"},
                {"feature_border_type": "Uniform"},
            ],
            "boosting": [
                {"boosting_type": "Ordered"},
                {"boosting_type": "Plain"},
                {"grow_policy": "Depthwise"},
                {"grow_policy": "Lossguide"},
                {"depth": 2},
            ],
            "sampling": [
                {"bootstrap_type": "Bayesian"},
                {"bootstrap_type": "Bernoulli", "subsample": 0.5},
                {"bootstrap_type": "MVS", "subsample": 0.5},
                {"bootstrap_type": "No"},
                {"rsm": 0.3},
            ],
            "penalty": [{"l2_leaf_reg": 0.1}, {"l2_leaf_reg": 30}, {"random_strength": 10}],
            "learning_rate": learning_rates,
        },
    }[framework]


def draw_params(rng, framework, label_scale):
    """Return no parameters, or at most one mode from each group."""
    params = {}
    if rng.random() >= DEFAULT_PROBABILITY:
        for modes in list_modes(framework, label_scale).values():
            if rng.random() < GROUP_PROBABILITY:
                params |= modes[rng.integers(len(modes))]
    return params


def draw_budget_params(rng, framework, is_panel):
    """Limit the rounds where the default number is slow."""
    if framework != "catboost":
        return {"n_estimators": 20} if is_panel else {}
    if not is_panel and rng.random() < 0.03:
        return {}
    # CatBoost adapts its default learning rate to n_estimators only for some built-in objectives.
    return {"n_estimators": 20 if is_panel else 60, "learning_rate": 0.15}
