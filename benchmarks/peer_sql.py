"""Other learners' trees as SQL, in the form that converters write: nested CASE on the raw columns.

Numbers have 10 significant digits and nothing is indented, so the size is on the kind side.
"""

import json


def _double_quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _among(column, values):
    return f"{column} IN (" + ",".join("'" + str(value).replace("'", "''") + "'" for value in values) + ")"


def _case(test, passed, failed):
    return f"CASE WHEN {test} THEN {passed} ELSE {failed} END"


def _categories(frame):
    return {name: list(frame[name].cat.categories) for name in frame.select_dtypes("category")}


def lightgbm_trees(booster, frame, quote=_double_quoted):
    """One expression for each tree, in LightGBM's order."""
    categories = _categories(frame)

    def write(node):
        if "leaf_value" in node:
            return f"{node['leaf_value']:.10g}"
        name = frame.columns[node["split_feature"]]
        if node["decision_type"] == "==":
            test = _among(quote(name), [categories[name][int(code)] for code in str(node["threshold"]).split("||")])
        else:
            test = f"{quote(name)} <= {node['threshold']:.10g}"
            if node["missing_type"] == "NaN" and node["default_left"]:
                test += f" OR {quote(name)} IS NULL"
        return _case(test, write(node["left_child"]), write(node["right_child"]))

    return [write(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]


def xgboost_trees(booster, frame):
    categories = _categories(frame)

    def write(node):
        if "leaf" in node:
            return f"{node['leaf']:.10g}"
        name, cut = node["split"], node.get("split_condition", 0.5)  # A boolean has none.
        column, children = _double_quoted(name), {child["nodeid"]: child for child in node["children"]}
        test = _among(column, [categories[name][c] for c in cut]) if name in categories else f"{column} < {cut:.10g}"
        return _case(test, write(children[node["yes"]]), write(children[node["no"]]))

    return [write(json.loads(tree)) for tree in booster.get_dump(dump_format="json")]
