"""Every number of iterations of a CatBoost model from one fit, by keeping its first trees.

CatBoost derives some defaults from that number: the learning rate, and below 200 iterations its
leaves' values and its combinations of categories.
"""

from typing import Any

SIZES = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_CHEAPER_DEFAULTS_BELOW = 200
# Others may rescale earlier trees, as `model_shrink_rate` does, or stop early.
_HARMLESS = """learning_rate depth max_depth l2_leaf_reg reg_lambda random_seed random_state
    random_strength subsample rsm colsample_bylevel border_count max_bin loss_function cat_features
    one_hot_max_size class_weights auto_class_weights scale_pos_weight thread_count verbose silent
    logging_level allow_writing_files"""


def applies(model: Any) -> bool:
    given = model.get_params()
    return bool(given.get("learning_rate")) and given.keys() <= {*SIZES, *_HARMLESS.split()}


def regime(iterations: int) -> bool:
    return iterations < _CHEAPER_DEFAULTS_BELOW


def reduce(model: Any, iterations: int) -> Any:
    smaller = model.copy()
    smaller.shrink(ntree_end=iterations)
    return smaller
